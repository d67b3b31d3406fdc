# No image is published: build one, and set its name here. An empty tag is the chart's appVersion.
image:
  repository: localhost/pod-nanny
  tag: ""
  pullPolicy: ""
imagePullSecrets: []

# `nodes` and `targets` are those of a policy file (docs/policy.md). The RBAC is derived from them.
nodes: {}
targets:
  - workload: deployment/metrics-server
    estimator: exponential
    minClusterSize: 100
    threshold: 5
    scaleDownWindow: 10m
    containers:
      metrics-server:
        cpu: { perNode: 1m }
        memory: { perNode: 2Mi }

# Two replicas, of which the holder of a Lease acts.
highAvailability: false
# That Lease is named after the release. Set addon-resizer to share one with the Go tool.
leaseName: ""
# Lets the nanny evict a StatefulSet's pod that is stuck at a size that it cannot run at.
eviction: false
# A PodMonitor and alert rules, for the Prometheus Operator.
monitoring: false
# More flags, such as --poll-period=30000. One that needs another right does not get it.
extraArgs: []

resources:
  requests: { cpu: 10m, memory: 64Mi }
  limits: { memory: 128Mi }
nodeSelector:
  kubernetes.io/os: linux
tolerations: []
priorityClassName: ""
