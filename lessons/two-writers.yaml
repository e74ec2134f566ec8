version: 1
title: Two writers, one field
follow: web-1
steps:
  - view: activity
    stage: server
    do: [keep operator tier=gold, wait 1s]
    say: >-
      This controller wants web-1 to have the label tier=gold. It has written it once, and is idle. The server notes
      who last wrote each field, in the pod's managedFields.
    go: the field manager, which by default is the name of the program
    claims: {trail: "server v104, queue -, cache v104, handler v104, workqueue -"}
  - ask:
      text: Somebody sets tier=silver by hand. Which value is there a second later?
      choices: [gold, silver]
      right: a
    view: activity
    stage: workqueue
    do: [index label:tier, label web-1 tier=silver, wait 1s]
    say: >-
      The change woke the controller, which put its own value back. That is its job, and it is idle again.
    go: a reconcile compares what is with what should be
    claims: {"buckets.label:tier": gold 1, heard: "update web-1, update web-1"}
  - ask:
      text: Now a second controller starts, which wants tier=silver. Which of them wins?
      choices: [The first, The second, Neither]
      right: c
    view: activity
    stage: server
    do: [keep autoscaler tier=silver, wait 2s]
    say: >-
      Each write wakes the other, which undoes it. Both are correct by themselves, and neither sees an error, since
      a patch that names no version never gets a conflict.
    go: client.MergeFrom, or server-side apply with ForceOwnership
    claims: {controllers.operator.errors.total: 0, controllers.autoscaler.errors.total: 0}
  - view: findings
    stage: server
    do: [wait 6s]
    say: >-
      The explorer names the field and both writers. Let one of them own it, and the other leave it out. A common
      pair is an autoscaler and an operator that also sets replicas.
    go: without ForceOwnership, server-side apply refuses to change another's field
    claims: {findings: "writers-fighting, hot-key"}
