- {apiVersion: v1, kind: Service, metadata: {name: headless}, spec: {clusterIP: None}}
- {apiVersion: v1, kind: Service, metadata: {name: alias}, spec: {type: ExternalName, externalName: db.example.com}}
- {apiVersion: v1, kind: Service, metadata: {name: waiting}, spec: {type: LoadBalancer, ports: [{port: 8080}]}}
- apiVersion: v1
  kind: Service
  metadata: {name: balanced}
  spec: {type: LoadBalancer, externalIPs: [192.0.2.1], ports: [{name: a, port: 53, protocol: UDP}, {name: b, port: 8443}]}
  status: {loadBalancer: {ingress: [{hostname: lb.example.com}, {ip: 192.0.2.9}]}}
- {apiVersion: v1, kind: ConfigMap, metadata: {name: both}, data: {a: "1", b: "2"}, binaryData: {c: AA==}}
- {apiVersion: v1, kind: ConfigMap, metadata: {name: empty}}
- {apiVersion: v1, kind: Secret, metadata: {name: plain}, stringData: {a: "1"}}
- {apiVersion: v1, kind: Node, metadata: {name: unheard-of}}
- apiVersion: v1
  kind: Node
  metadata: {name: cordoned, labels: {node-role.kubernetes.io/worker: "", kubernetes.io/role: edge}}
  spec: {unschedulable: true}
  status: {conditions: [{type: Ready, status: "True"}], nodeInfo: {kubeletVersion: v1.34.0}}
- {apiVersion: v1, kind: Node, metadata: {name: lost}, status: {conditions: [{type: Ready, status: Unknown}]}}
- {apiVersion: v1, kind: Namespace, metadata: {name: going, labels: {doomed: "yes"}}}
- apiVersion: v1
  kind: PersistentVolumeClaim
  metadata: {name: going, labels: {doomed: "yes"}}
  spec: {accessModes: [ReadWriteOnce], volumeName: claimed, resources: {requests: {storage: 1Gi}}}
- apiVersion: v1
  kind: PersistentVolume
  metadata: {name: claimed, labels: {doomed: "yes"}}
  spec: {accessModes: [ReadWriteOnce], capacity: {storage: 1Gi}, hostPath: {path: /a}, claimRef: {namespace: default, name: going}}
- apiVersion: v1
  kind: PersistentVolume
  metadata: {name: free}
  spec: {accessModes: [ReadWriteOnce], capacity: {storage: 1Gi}, hostPath: {path: /a}}
- apiVersion: v1
  kind: Event
  metadata: {name: two-lines}
  involvedObject: {kind: Pod, name: new, namespace: default}
  type: Warning
  reason: "0042"
  message: "  first\nsecond "
- apiVersion: apps/v1
  kind: Deployment
  metadata: {name: rolling}
  spec:
    replicas: 1200
    selector: &selector {matchLabels: {app: a}}
    template: &template
      metadata: {labels: {app: a}}
      spec: {containers: [{name: a, image: "a:1"}, {name: b, image: "b:2"}]}
  status: {replicas: 1200, readyReplicas: 1100, updatedReplicas: 7, availableReplicas: 1000}
- {apiVersion: apps/v1, kind: Deployment, metadata: {name: none}, spec: {replicas: 0, selector: *selector, template: *template}}
- {apiVersion: apps/v1, kind: StatefulSet, metadata: {name: new}, spec: {selector: *selector, template: *template}}
- apiVersion: apps/v1
  kind: ReplicaSet
  metadata: {name: growing}
  spec: {replicas: 3, selector: *selector, template: *template}
  status: {replicas: 2, readyReplicas: 1}
- apiVersion: apps/v1
  kind: DaemonSet
  metadata: {name: spreading}
  spec: {selector: *selector, template: *template}
  status: {desiredNumberScheduled: 5, currentNumberScheduled: 4, numberReady: 3}
- apiVersion: batch/v1
  kind: Job
  metadata: {name: pool}
  spec:
    parallelism: 4
    template: &job {spec: {restartPolicy: Never, containers: [{name: a, image: "a:1"}]}}
  status: {startTime: ~4000, succeeded: 2}
- apiVersion: batch/v1
  kind: Job
  metadata: {name: done}
  spec: {completions: 2, template: *job}
  status:
    startTime: ~4000
    completionTime: ~3670
    succeeded: 2
    conditions: [{type: SuccessCriteriaMet, status: "True"}, {type: Complete, status: "True"}]
- apiVersion: batch/v1
  kind: Job
  metadata: {name: suspended}
  spec: {suspend: true, completions: 0, template: *job}
  status: {conditions: [{type: Suspended, status: "True"}]}
- apiVersion: batch/v1
  kind: Job
  metadata: {name: going, labels: {doomed: "yes"}, finalizers: [example.com/hold]}
  spec: {template: *job}
- {apiVersion: batch/v1, kind: CronJob, metadata: {name: new}, spec: {schedule: "@daily", jobTemplate: {spec: {template: *job}}}}
- apiVersion: batch/v1
  kind: CronJob
  metadata: {name: paused}
  spec: {schedule: "*/5 * * * *", suspend: true, jobTemplate: {spec: {template: *job}}}
  status: {lastScheduleTime: ~100000, active: [{name: a}]}
- apiVersion: networking.k8s.io/v1
  kind: Ingress
  metadata: {name: many}
  spec: {rules: [{host: a.example}, {}, {host: b.example}, {host: c.example}, {host: d.example}]}
- apiVersion: networking.k8s.io/v1
  kind: Ingress
  metadata: {name: any}
  spec: {defaultBackend: {service: {name: a, port: {number: 80}}}}
- {apiVersion: coordination.k8s.io/v1, kind: Lease, metadata: {name: held}, spec: {holderIdentity: "001234"}}
- {apiVersion: coordination.k8s.io/v1, kind: Lease, metadata: {name: free}}
