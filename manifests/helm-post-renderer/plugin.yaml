# A post-renderer for Helm 4, which applies one kustomize patch to a chart. docs/other-writers.md has the recipe.
apiVersion: v1
type: postrenderer/v1
name: patch
version: 0.1.0
runtime: subprocess
runtimeConfig:
  platformCommand:
    - command: ${HELM_PLUGIN_DIR}/render
