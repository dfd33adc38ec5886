// Package schema holds the JSON Schema of pawl.yaml, for editors.
package schema

import _ "embed"

// PolicyFile is the JSON Schema of pawl.yaml. A test in package policy checks that it agrees with Pawl's parser.
//
//go:embed pawl.schema.json
var PolicyFile []byte
