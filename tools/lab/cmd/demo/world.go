package main

import (
	"fmt"
	"net/http"
	"os"

	"github.com/pawl-dev/pawl/tools/lab/internal/world"
)

// serveWorld serves the demo's fleet, charts and Slack to services that something else runs, such as Tilt.
// It writes the services' configuration to file, atomically, once all the servers are ready.
func serveWorld(t world.T, file, settings string) {
	interrupted, stop := interruptContext()
	defer stop()
	charts := world.NewCharts(t)
	slack := world.NewSlack(t)
	remote := world.NewRemote(t, newFleet(t, charts))
	publishUpdates(t, charts)
	slack.Intercept(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		known := len(slack.Messages())
		next.ServeHTTP(w, r)
		for _, message := range slack.Messages()[known:] {
			step("Slack is told:\n%s", message)
		}
	})
	config := fmt.Sprintf("repositories: [%q]\ninterval: 5s\nslack: {webhook: %q}\n%s\n",
		remote.Address, slack.Webhook, settings)
	world.Must(t, os.WriteFile(file+".new", []byte(config), 0o600))
	world.Must(t, os.Rename(file+".new", file))
	step("A chart repository is at %s. To change the fleet: git clone %s", charts.URL, remote.Address)
	<-interrupted.Done()
}
