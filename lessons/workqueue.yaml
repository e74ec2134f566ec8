title: The workqueue, and a manager
follow: web-1
steps:
  - view: controllers
    stage: workqueue
    do: [manage, wait 500ms]
    say: >-
      The cure for a slow handler: it only puts the key on a workqueue, and a worker does the rest, here in a second
      a key. The manager won its lease, started the informer, and waited for sync before any worker ran.
    go: workqueue, and controller-runtime's Manager
    claims: {phases: register elect build informers sync start run, leading: true, controller.depth: 2, controller.inWork: 1}
  - ask:
      text: A storm brings 200 updates to the three pods. How many keys can wait at once?
      choices: [Three, About 190, 200]
      right: a
    view: controllers
    stage: workqueue
    do: [storm 20, wait 10s]
    say: >-
      A key that waits is held once, however often it is added: 189 adds were folded away. The listener never fell
      behind, and each reconcile reads the newest state from the cache.
    go: the dirty set of workqueue.Typed
    claims: {controller.folded: 189, listeners.pods.backlog: 0, controller.depth: 2}
  - ask:
      text: All is quiet again. web-1 changes, and changes twice more while its reconcile runs. How many reconciles is that?
      choices: [One, Two, Three]
      right: b
    view: controllers
    stage: workqueue
    do: [wait 10s, change web-1, change web-1, change web-1]
    say: >-
      No key is ever with two workers. One that is added while in work is only marked, and runs once more afterwards,
      so no change is missed.
    go: Get and Done
    claims: {controller.inWork: 1, controller.depth: 0, controller.adds.total: 16, controller.folded: 190}
  - ask:
      text: The process gets SIGTERM now. What becomes of the reconcile in hand?
      choices: [It is cut off, It may finish]
      right: b
    view: controllers
    stage: workqueue
    do: [signal, wait 2s]
    say: >-
      The manager took no new key, waited a second for that reconcile, and only then gave up its lease. What was
      still to do is not lost: the next leader starts with a list, and reconciles everything.
    go: GracefulShutdownTimeout, LeaderElectionReleaseOnCancel
    claims: {phases: register elect build informers sync start run stop stopped, leading: false}
