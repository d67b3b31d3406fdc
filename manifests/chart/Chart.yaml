apiVersion: v2
name: pod-nanny
description: Keeps the CPU, memory and replicas of Kubernetes addons in proportion to the size of the cluster
type: application
version: 0.1.0
appVersion: 0.1.0
