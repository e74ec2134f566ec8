version: 1
title: One watch, many listeners
follow: web-1
steps:
  - view: pipeline
    stage: listeners
    do: [handler name=metrics, start, change web-1, change web-1, delete web-2]
    say: >-
      Two handlers want to hear of pods. They share one list, one watch and one cache, and each has a listener of its
      own. Both have heard six events: three adds, two updates of web-1, and the delete of web-2.
    go: SharedInformerFactory, AddEventHandler
    claims: {lists: 1, watches: 1, listeners.handler.handled.total: 6, listeners.metrics.handled.total: 6}
  - ask:
      text: A third handler joins now. How many events does it hear?
      choices: [None until the next change, Two, All six]
      right: b
    view: listeners late
    stage: listeners
    do: [handler name=late]
    say: >-
      It gets the cache as it stands, as one add for each of the two pods. It never learns that web-2 existed, and
      the server was not asked. A handler is told the state, and not the history.
    go: processorListener
    claims: {listeners.late.handled.total: 2, listeners.late.synced: true, lists: 1}
  - ask:
      text: We make metrics panic on every event, and change web-1. Who hears the change?
      choices: [The other two, Nobody, Only those who joined before it]
      right: a
    view: listeners metrics
    stage: listeners
    do: ["handler name=metrics,panic=100%", change web-1]
    say: >-
      Here a panic costs that handler that event, and harms no other. Do not count on it in Go: by default client-go
      logs a handler's panic and then lets it end the whole process.
    go: HandleCrash
    claims: {listeners.metrics.panics.total: 1, listeners.late.handled.total: 3, heard: update web-1}
