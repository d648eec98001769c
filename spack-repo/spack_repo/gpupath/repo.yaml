repo:
  namespace: gpupath
  api: v2.2
