version: 1
title: A reconcile that triggers itself
follow: web-1
steps:
  - view: controllers
    stage: workqueue
    do: [keep operator tier=gold, wait 6s]
    say: >-
      This controller labels web-1, unless the label is there. Three pods made four reconciles: its own write came
      back as an event, like anybody's. That reconcile found nothing to do, and so it ended there.
    go: For(&Pod{}) queues the key on every event, whoever caused it
    claims: {controllers.operator.reconciles.total: 4, controllers.operator.depth: 0}
  - fresh: ordered
    ask:
      text: Another writes the time into the status on each reconcile. Its predicate passes only a new generation. How often does it write?
      choices: [Once, Twice, For ever]
      right: a
    view: controllers
    stage: listeners
    do: [stamp operator generation, wait 6s]
    say: >-
      A change to the spec raises the generation, and one to the status does not. So the predicate dropped the event
      of its own write. Note that it would drop a change of labels too.
    go: predicate.GenerationChangedPredicate
    claims: {controllers.operator.reconciles.total: 3, trail: "server v104, queue -, cache v104, handler v104, workqueue -"}
  - ask:
      text: Now somebody changes the spec of web-1. How many more reconciles are there?
      choices: [None, One, They never end]
      right: b
    view: controllers
    stage: listeners
    do: [spec web-1, wait 6s]
    say: >-
      The new spec raised the generation, so the predicate let that event pass. The reconcile wrote the status once
      more, and the predicate dropped the event of that write.
    go: metadata.generation, and status.observedGeneration to record which one was handled
    claims: {controllers.operator.reconciles.total: 4, heard: "update web-1, update web-1"}
  - fresh: ordered
    ask:
      text: The same controller without the predicate. Nobody else touches web-1. How often does it write?
      choices: [Once, Twice, For ever]
      right: c
    view: activity
    stage: server
    do: [stamp operator, wait 2s]
    say: >-
      The time is new on each reconcile, so each write changes the pod, and each change wakes the controller. Nothing
      fails, so no backoff slows it down, and the log is clean.
    go: the rate limiter acts only after an error or a requeue
    claims: {controllers.operator.errors.total: 0, controllers.operator.inWork: 1}
  - view: findings
    stage: server
    do: [wait 6s]
    say: >-
      The explorer names the loop, with its field and its writer. Write only when something has really changed, or
      drop these events with a predicate.
    go: meta.SetStatusCondition keeps a condition's time while its status stays
    claims: {findings: "write-loop, hot-key"}
