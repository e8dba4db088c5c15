apiVersion: v2
name: profd
description: An always-on profiler, on every node
version: 0.2.0
appVersion: 0.2.0
keywords: [profiling, ebpf]
