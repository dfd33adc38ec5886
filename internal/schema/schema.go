// Package schema holds the JSON Schema of pawl.yaml, for editors.
package schema

import _ "embed"

// PolicyFile is the schema. A test in package policy keeps it in step with what Pawl reads.
//
//go:embed pawl.schema.json
var PolicyFile []byte
