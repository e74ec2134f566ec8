- apiVersion: v1
  kind: Pod
  metadata: {name: new}
  spec: {containers: [{name: a, image: i}]}
- apiVersion: v1
  kind: Pod
  metadata: {name: gated}
  spec: {containers: [{name: a, image: i}], schedulingGates: [{name: wait}]}
- apiVersion: v1
  kind: Pod
  metadata: {name: sidecar-ready}
  spec: {containers: [{name: a, image: i}], initContainers: [{name: s, image: i, restartPolicy: Always}], nodeName: n1}
  status:
    phase: Running
    conditions: [{type: Initialized, status: "True"}]
    initContainerStatuses:
      - {name: s, image: i, imageID: i, ready: true, restartCount: 7, state: {running: {}}, started: true, lastState: {terminated: {exitCode: 1, finishedAt: ~2000}}}
    containerStatuses:
      - {name: a, image: i, imageID: i, ready: true, restartCount: 1, state: {running: {}}, lastState: {terminated: {exitCode: 1, finishedAt: ~5000}}}
- apiVersion: v1
  kind: Pod
  metadata: {name: sidecar-unready}
  spec: {containers: [{name: a, image: i}], initContainers: [{name: s, image: i, restartPolicy: Always}]}
  status:
    phase: Running
    conditions: [{type: Initialized, status: "True"}]
    initContainerStatuses:
      - {name: s, image: i, imageID: i, ready: false, restartCount: 31, state: {running: {}}, started: true}
    containerStatuses:
      - {name: a, image: i, imageID: i, ready: true, restartCount: 0, state: {running: {}}}
- apiVersion: v1
  kind: Pod
  metadata: {name: sidecar-looping}
  spec: {containers: [{name: a, image: i}], initContainers: [{name: s, image: i, restartPolicy: Always}]}
  status:
    phase: Running
    conditions: [{type: Initialized, status: "True"}]
    initContainerStatuses:
      - {name: s, image: i, imageID: i, ready: false, restartCount: 4, state: {waiting: {reason: CrashLoopBackOff}}, lastState: {terminated: {exitCode: 1, finishedAt: ~900}}}
    containerStatuses:
      - {name: a, image: i, imageID: i, ready: true, restartCount: 0, state: {running: {}}}
- apiVersion: v1
  kind: Pod
  metadata: {name: sidecar-killed-at-the-end}
  spec: {containers: [{name: a, image: i}], initContainers: [{name: s, image: i, restartPolicy: Always}], restartPolicy: Never}
  status:
    phase: Succeeded
    conditions: [{type: Initialized, status: "True"}]
    initContainerStatuses:
      - {name: s, image: i, imageID: i, ready: false, restartCount: 0, state: {terminated: {exitCode: 1, reason: Error}}}
    containerStatuses:
      - {name: a, image: i, imageID: i, ready: false, restartCount: 0, state: {terminated: {exitCode: 0, reason: Completed}}}
- apiVersion: v1
  kind: Pod
  metadata: {name: init-second}
  spec: {containers: [{name: a, image: i}], initContainers: [{name: x, image: i}, {name: z, image: i}]}
  status:
    phase: Pending
    initContainerStatuses:
      - {name: x, image: i, imageID: i, ready: true, restartCount: 2, state: {terminated: {exitCode: 0, reason: Completed}}}
      - {name: z, image: i, imageID: i, ready: false, restartCount: 5, state: {running: {}}}
    containerStatuses:
      - {name: a, image: i, imageID: i, ready: false, restartCount: 0, state: {waiting: {reason: PodInitializing}}}
- apiVersion: v1
  kind: Pod
  metadata: {name: init-looping}
  spec: {containers: [{name: a, image: i}], initContainers: [{name: x, image: i}, {name: z, image: i}]}
  status:
    phase: Pending
    initContainerStatuses:
      - {name: x, image: i, imageID: i, ready: false, restartCount: 1200, state: {waiting: {reason: CrashLoopBackOff}}, lastState: {terminated: {exitCode: 1, finishedAt: ~700}}}
      - {name: z, image: i, imageID: i, ready: false, restartCount: 0, state: {waiting: {reason: PodInitializing}}}
    containerStatuses:
      - {name: a, image: i, imageID: i, ready: false, restartCount: 0, state: {waiting: {reason: PodInitializing}}}
- apiVersion: v1
  kind: Pod
  metadata: {name: init-signalled}
  spec: {containers: [{name: a, image: i}], initContainers: [{name: x, image: i}]}
  status:
    phase: Pending
    initContainerStatuses:
      - {name: x, image: i, imageID: i, ready: false, restartCount: 0, state: {terminated: {exitCode: 137, signal: 9}}}
    containerStatuses:
      - {name: a, image: i, imageID: i, ready: false, restartCount: 0, state: {waiting: {reason: PodInitializing}}}
- apiVersion: v1
  kind: Pod
  metadata: {name: init-over}
  spec: {containers: [{name: a, image: i}], initContainers: [{name: x, image: i}]}
  status:
    phase: Running
    conditions: [{type: Initialized, status: "True"}]
    initContainerStatuses:
      - {name: x, image: i, imageID: i, ready: true, restartCount: 9, state: {terminated: {exitCode: 0, reason: Completed}}, lastState: {terminated: {exitCode: 1, finishedAt: ~700}}}
    containerStatuses:
      - {name: a, image: i, imageID: i, ready: true, restartCount: 1500, state: {running: {}}}
- apiVersion: v1
  kind: Pod
  metadata: {name: one-of-two-failed}
  spec: {containers: [{name: a, image: i}, {name: b, image: i}], restartPolicy: Never}
  status:
    phase: Failed
    containerStatuses:
      - {name: a, image: i, imageID: i, ready: false, restartCount: 0, state: {terminated: {exitCode: 0, reason: Completed}}}
      - {name: b, image: i, imageID: i, ready: false, restartCount: 0, state: {terminated: {exitCode: 1, reason: Error}}}
- apiVersion: v1
  kind: Pod
  metadata: {name: one-of-two-done}
  spec: {containers: [{name: a, image: i}, {name: b, image: i}]}
  status:
    phase: Running
    containerStatuses:
      - {name: a, image: i, imageID: i, ready: false, restartCount: 0, state: {terminated: {exitCode: 0, reason: Completed}}}
      - {name: b, image: i, imageID: i, ready: true, restartCount: 0, state: {running: {}}}
- apiVersion: v1
  kind: Pod
  metadata: {name: one-of-two-done-and-ready}
  spec: {containers: [{name: a, image: i}, {name: b, image: i}]}
  status:
    phase: Running
    conditions: [{type: Ready, status: "True"}]
    containerStatuses:
      - {name: a, image: i, imageID: i, ready: false, restartCount: 0, state: {terminated: {exitCode: 0, reason: Completed}}}
      - {name: b, image: i, imageID: i, ready: true, restartCount: 0, state: {running: {}}}
- apiVersion: v1
  kind: Pod
  metadata: {name: no-reason}
  spec: {containers: [{name: a, image: i}]}
  status:
    phase: Running
    containerStatuses:
      - {name: a, image: i, imageID: i, ready: false, restartCount: 0, state: {terminated: {exitCode: 3}}}
- apiVersion: v1
  kind: Pod
  metadata: {name: evicted}
  spec: {containers: [{name: a, image: i}]}
  status:
    phase: Failed
    reason: Evicted
- apiVersion: v1
  kind: Pod
  metadata: {name: going, labels: {doomed: "yes"}, finalizers: [example.com/hold]}
  spec: {containers: [{name: a, image: i}]}
  status:
    phase: Running
    containerStatuses:
      - {name: a, image: i, imageID: i, ready: true, restartCount: 0, state: {running: {}}}
- apiVersion: v1
  kind: Pod
  metadata: {name: going-and-done, labels: {doomed: "yes"}, finalizers: [example.com/hold]}
  spec: {containers: [{name: a, image: i}]}
  status:
    phase: Succeeded
    containerStatuses:
      - {name: a, image: i, imageID: i, ready: false, restartCount: 0, state: {terminated: {exitCode: 0, reason: Completed}}}
- apiVersion: v1
  kind: Pod
  metadata: {name: going-on-a-lost-node, labels: {doomed: "yes"}, finalizers: [example.com/hold]}
  spec: {containers: [{name: a, image: i}]}
  status:
    phase: Running
    reason: NodeLost
