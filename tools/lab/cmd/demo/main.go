// Command demo shows Pawl at work on a small fleet, with everything on loopback.
package main

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/pawl-dev/pawl/tools/lab/internal/world"
)

func main() {
	s := &stage{}
	defer s.clear()
	bin := s.TempDir()
	step("Building pawl")
	world.Must(s, world.Build(bin, "tools/pawl"))
	pawl := filepath.Join(bin, "pawl")

	charts, slack := world.NewCharts(s), world.NewSlack(s)
	charts.Publish("shop", "1.4.2", "2.0.0")
	charts.Publish("ledger", "3.1.0", "3.1.1")
	fleet := world.Shop(charts.URL)
	fleet["clusters/prod/ledger.yaml"] = world.HelmRelease("ledger", "3.1.0", "chart=patch", "hold=Year-end close")
	remote := world.NewRemote(s, fleet)
	step("A chart repository is at %s, and a fleet at %s. This is clusters/prod/shop.yaml:", charts.URL, remote.Address)
	fmt.Println(remote.File("clusters/prod/shop.yaml"))

	step("$ pawl up %s --interval 1s", remote.Address)
	up := world.Start(s, append(world.Env(s.TempDir()), "PAWL_SLACK_WEBHOOK="+slack.Webhook),
		pawl, "up", remote.Address, "--interval", "1s", "--listen", "127.0.0.1:0")
	server := up.Address(s, "api")
	show := func(command string) {
		step("$ pawl %s", command)
		result := world.Run(s, bin, pawl, command, "--server", server)
		if fmt.Print(result.Stdout); result.Code != 0 {
			s.Fatalf("pawl %s: %s", command, result.Stderr)
		}
	}
	show("status")

	step("Publishing shop 1.4.9")
	charts.Publish("shop", "1.4.9")
	world.Await(s, "Slack has a message", func() bool { return len(slack.Messages()) > 0 })
	step("$ git show")
	fmt.Println(remote.Git("show", "--unified=1", "main"))
	step("Slack was told:")
	fmt.Println(strings.Join(slack.Messages(), "\n"))
	show("history")
	if code := up.Stop(); code != 0 {
		s.Fatalf("pawl up ended with %d:\n%s", code, up.Log())
	}
}

func step(format string, args ...any) { fmt.Printf("\n== "+format+"\n", args...) }

// stage is the demo's world.T.
type stage struct{ cleanups []func() }

func (*stage) Helper()                  {}
func (s *stage) Cleanup(cleanup func()) { s.cleanups = append(s.cleanups, cleanup) }

func (s *stage) Fatalf(format string, args ...any) {
	fmt.Fprintf(os.Stderr, "demo: "+format+"\n", args...)
	s.clear()
	os.Exit(1)
}

func (s *stage) TempDir() string {
	dir, err := os.MkdirTemp("", "pawl-demo-")
	world.Must(s, err)
	s.Cleanup(func() { _ = os.RemoveAll(dir) })
	return dir
}

func (s *stage) clear() {
	for _, cleanup := range slices.Backward(s.cleanups) {
		cleanup()
	}
}
