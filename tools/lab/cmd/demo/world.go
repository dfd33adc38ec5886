package main

import (
	"fmt"
	"net/http"
	"os"

	"github.com/pawl-dev/pawl/tools/lab/internal/world"
)

// serveWorld is for services that are run by something else, such as Tilt. The file appears once all is there.
func serveWorld(s world.T, file, settings string) {
	interrupted, stop := interruption()
	defer stop()
	charts := world.NewCharts(s)
	slack := world.NewSlack(s)
	remote := world.NewRemote(s, newFleet(s, charts))
	publishUpdates(s, charts)
	slack.Intercept(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		known := len(slack.Messages())
		next.ServeHTTP(w, r)
		for _, message := range slack.Messages()[known:] {
			step("Slack is told:\n%s", message)
		}
	})
	config := fmt.Sprintf("repositories: [%q]\ninterval: 5s\nslack: {webhook: %q}\n%s\n", remote.Address, slack.Webhook, settings)
	world.Must(s, os.WriteFile(file+".new", []byte(config), 0o600))
	world.Must(s, os.Rename(file+".new", file))
	step("A chart repository is at %s. To change the fleet: git clone %s", charts.URL, remote.Address)
	<-interrupted.Done()
}
