// Command pawl-policy-engine runs Pawl's policy-engine as a process of its own.
package main

import (
	"github.com/pawl-dev/pawl/services/internal/service"
	policyengine "github.com/pawl-dev/pawl/services/policy-engine"
)

func main() { service.Main(service.PolicyEngine, "127.0.0.1:7422", policyengine.Run, nil) }
