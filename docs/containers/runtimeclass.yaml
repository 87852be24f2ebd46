apiVersion: node.k8s.io/v1
kind: RuntimeClass
metadata:
  name: runsc-c
handler: runsc-c
