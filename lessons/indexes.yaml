version: 1
title: Indexes against scans
follow: web-1
steps:
  - view: cache
    stage: cache
    do: [start]
    say: >-
      Which pods have the label app=web? With nothing but the cache, the answer takes a scan: look at every pod, for
      every question. That is three here, and 150,000 on a large cluster.
    go: Lister.List with a selector scans the cache, or one namespace of it
    claims: {store.objects: 3}
  - view: indexes label:app
    stage: cache
    do: [index label:app]
    say: >-
      An index is a function from an object to some values, and a bucket of keys for each value. This one ran once
      for each of the three pods. From now on the answer is one lookup: the bucket web.
    go: AddIndexers, ByIndex
    claims: {"buckets.label:app": "web 2, db 1", "indexes.label:app.calls": 3}
  - ask:
      text: web-1 is relabelled to app=db. How many pods does the index function look at?
      choices: [None, One, All three]
      right: b
    view: indexes label:app
    stage: cache
    do: [label web-1 app=db]
    say: >-
      Only the pod that changed. It moved from one bucket to the other in the same step in which the cache changed,
      so a reader never sees the two disagree. Writes pay a little, so that reads pay almost nothing.
    go: ThreadSafeStore
    claims: {"buckets.label:app": "db 2, web 1", "indexes.label:app.calls": 4}
  - ask:
      text: web-2, the last pod in the bucket web, loses its app label. What becomes of that bucket?
      choices: [It stays and is empty, It is gone, It keeps web-2 until a resync]
      right: b
    view: indexes label:app
    stage: cache
    do: [label web-2 app-]
    say: >-
      No empty bucket is kept, and a pod without the label is in no bucket at all. It is still in the cache: this
      index now covers two pods of three.
    go: ListIndexFuncValues
    claims: {"buckets.label:app": db 2, store.objects: 3, "indexes.label:app.covered": 2}
