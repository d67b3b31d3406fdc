# yaml-language-server: $schema=../../policy.schema.json
# Its memory follows the objects that it caches, most of which are pods. 100 nodes of 4 cores with 3,000 pods give 80m and about 359Mi.
apiVersion: pod-nanny/v1
kind: NannyPolicy
nodes:
  selector: type!=virtual-kubelet
targets:
  # The limit is learnt apart from the request, so the pod is Burstable.
  - workload: statefulset/kube-state-metrics
    namespace: monitoring
    threshold: 10
    scaleDownWindow: 10m
    resizeMode: in-place-or-recreate
    containers:
      kube-state-metrics:
        cpu: { base: 40m, perCore: 0.1m, limit: none }
        memory: { base: 100Mi, perNode: 2Mi, perPod: 20Ki, min: 128Mi, max: 4Gi, learn: both, limit: learn }
