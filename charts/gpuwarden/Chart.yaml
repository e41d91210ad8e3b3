apiVersion: v2
name: gpuwarden
description: GPU health exporter, checker and attach/detach reconciler
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.30.0-0"
