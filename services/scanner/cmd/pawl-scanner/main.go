// Command pawl-scanner runs Pawl's scanner as a process of its own.
package main

import (
	"github.com/pawl-dev/pawl/services/internal/server"
	"github.com/pawl-dev/pawl/services/scanner/internal/controller"
)

func main() { server.Main(server.Scanner, "127.0.0.1:7421", controller.Run, controller.RunAgent) }
