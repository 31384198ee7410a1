# The example project. For another, set STILLFRAME_PROJECT to its folder or run `stillframe dev` in it.
load_from:
  - python_module:
      module_name: pipelines.definitions
      location_name: stillframe
