// Command pawl-notifier runs Pawl's notifier as a process of its own.
package main

import (
	"github.com/pawl-dev/pawl/services/internal/server"
	"github.com/pawl-dev/pawl/services/notifier"
)

func main() { server.Main(server.Notifier, "127.0.0.1:7420", notifier.Run, nil) }
