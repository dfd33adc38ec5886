// Command pawl-policy-engine runs Pawl's policy-engine as a process of its own.
package main

import (
	"github.com/pawl-dev/pawl/services/internal/server"
	policyengine "github.com/pawl-dev/pawl/services/policy-engine"
)

func main() { server.Main(server.PolicyEngine, "127.0.0.1:7422", policyengine.Run, nil) }
