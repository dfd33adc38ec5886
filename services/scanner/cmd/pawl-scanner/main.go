// Command pawl-scanner runs Pawl's scanner as a process of its own.
package main

import (
	"github.com/pawl-dev/pawl/services/internal/service"
	"github.com/pawl-dev/pawl/services/scanner/internal/scan"
)

func main() { service.Main(service.Scanner, "127.0.0.1:7421", scan.Run, scan.RunAgent) }
