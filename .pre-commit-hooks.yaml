- id: cudaxform
  name: cudaxform check
  description: Reports what the project's rules.toml matches. Needs cudaxform on the PATH.
  entry: cudaxform check
  language: system
  files: '\.(cu|cuh|c|cc|cpp|cxx|h|hh|hpp|hxx)$'
  require_serial: true

- id: cudaxform-apply
  name: cudaxform apply
  description: Makes the changes of the project's rules.toml. Needs cudaxform on the PATH.
  entry: cudaxform apply
  language: system
  files: '\.(cu|cuh|c|cc|cpp|cxx|h|hh|hpp|hxx)$'
  require_serial: true
