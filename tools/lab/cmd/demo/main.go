// Command demo shows Pawl at work on a small fleet, with everything on loopback.
package main

import (
	"context"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/pawl-dev/pawl/tools/lab/internal/world"
)

func main() {
	stay := flag.Bool("stay", false, "keep running until interrupted, to be explored")
	file := flag.String("world", "", "run no Pawl, and write the configuration for one to this `file`")
	settings := flag.String("settings", "", "with -world, more `YAML` for that file")
	flag.Parse()
	s := &world.Stage{Name: "demo"}
	defer s.Clear()
	if *file != "" {
		serveWorld(s, *file, *settings)
		return
	}
	bin := s.TempDir()
	step("Building pawl")
	world.Must(s, world.Build(bin, "tools/pawl"))
	pawl := filepath.Join(bin, "pawl")

	charts := world.NewCharts(s)
	slack := world.NewSlack(s)
	fleet := newFleet(s, charts)
	remote := world.NewRemote(s, fleet)
	const stubborn = "clusters/prod-eu/shop.yaml"
	step("A chart repository is at %s, and a fleet at %s. This is %s:", charts.URL, remote.Address, stubborn)
	fmt.Println(remote.File(stubborn))

	step("$ pawl up %s --interval 1s --http 127.0.0.1:0", remote.Address)
	up := world.Start(s, append(world.Env(s.TempDir()), "PAWL_SLACK_WEBHOOK="+slack.Webhook),
		pawl, "up", remote.Address, "--interval", "1s", "--listen", "127.0.0.1:0", "--http", "127.0.0.1:0")
	server := up.Address(s, "api")
	run := func(command ...string) string {
		result := world.Run(s, bin, pawl, append(command, "--server", server)...)
		if result.Code != 0 {
			s.Fatalf("pawl %s: %s%s", command, result.Stdout, result.Stderr)
		}
		return result.Stdout
	}
	show := func(command ...string) {
		step("$ pawl %s", strings.Join(command, " "))
		fmt.Print(run(command...))
	}
	await := func(file, version string) {
		world.Await(s, file+" has "+version, func() bool { return strings.Contains(remote.File(file), version) })
		run("scan", "--wait")
	}
	show("status")

	step("Publishing shop and basket 1.4.9, which read ingress.className where 1.4.2 read ingress.class, and cert-manager 1.17.0")
	publishUpdates(s, charts)
	await("clusters/prod-us/shop.yaml", "1.4.9")
	await("clusters/prod-us/basket.yaml", "1.4.9")
	await("clusters/canary/cert-manager.yaml", "1.17.0")
	step("They go wave by wave. prod-eu sets ingress.class, and stays behind. In production, cert-manager waits for its window.")
	show("status")
	show("diff", "shop", "--cluster", "prod-eu")
	step("$ git show")
	fmt.Println(remote.Git("show", "--unified=1", "main"))
	world.Await(s, "Slack has heard of it", func() bool { return len(slack.Messages()) > 0 })
	step("Slack has been told so far:")
	fmt.Println(strings.Join(slack.Messages(), "\n"))

	step("Adding the new key beside the old one in prod-eu's shop, so that both versions get the value")
	withBothKeys := strings.Replace(fleet[stubborn], "class:", "className: internal\n      class:", 1)
	remote.Commit("Add ingress.className", world.Files{stubborn: withBothKeys})
	await(stubborn, "1.4.9")
	show("history")
	if *stay {
		explore(pawl, server, up.Address(s, "http"), remote.Address)
		return
	}
	step("To explore this fleet in the dashboard: make demo STAY=1")
	if code := up.Stop(); code != 0 {
		s.Fatalf("pawl up ended with %d:\n%s", code, up.Log())
	}
}

// explore returns when it is interrupted.
func explore(pawl, server, web, remote string) {
	interrupted, stop := interruption()
	defer stop()
	step("The dashboard is at http://%s/ until you press Ctrl-C. In another terminal:", web)
	fmt.Printf(`
export PAWL_SERVER=%s PAWL_TOKEN_DIR=%s PATH=%s:"$PATH"
pawl status --state stuck
pawl approve traefik 34.1.3 --gate window --reason 'Cannot wait'
git clone %s   # mend clusters/prod-eu/basket.yaml, push, and watch
`, server, world.TokenDir(), filepath.Dir(pawl), remote)
	<-interrupted.Done()
}

func interruption() (context.Context, context.CancelFunc) {
	return signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
}

func step(format string, args ...any) { fmt.Printf("\n== "+format+"\n", args...) }
