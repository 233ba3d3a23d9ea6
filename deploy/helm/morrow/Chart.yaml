apiVersion: v2
name: morrow
description: A cluster that holds messages until they are due
type: application
version: 0.1.0
kubeVersion: ">=1.25.0-0"
