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
	t := &world.Standalone{Name: "demo"}
	defer t.RunCleanups()
	if *file != "" {
		serveWorld(t, *file, *settings)
		return
	}
	runDemo(t, *stay)
}

// runDemo builds and starts Pawl, publishes updates, and shows what Pawl does with them.
func runDemo(t world.T, stay bool) {
	bin := t.TempDir()
	step("Building pawl")
	world.Must(t, world.Build(bin, "tools/pawl"))
	pawl := filepath.Join(bin, "pawl")

	charts := world.NewCharts(t)
	slack := world.NewSlack(t)
	fleet := newFleet(t, charts)
	remote := world.NewRemote(t, fleet)
	// This release sets a value that the next version of its chart does not read.
	const blockedFile = "clusters/prod-eu/shop.yaml"
	step("A chart repository is at %s, and a fleet at %s. This is %s:", charts.URL, remote.Address, blockedFile)
	fmt.Println(remote.File(blockedFile))

	step("$ pawl up %s --interval 1s --http 127.0.0.1:0", remote.Address)
	up := world.Start(t, append(world.Env(t.TempDir()), "PAWL_SLACK_WEBHOOK="+slack.Webhook),
		pawl, "up", remote.Address, "--interval", "1s", "--listen", "127.0.0.1:0", "--http", "127.0.0.1:0")
	c := cli{t: t, program: pawl, server: up.Address(t, "api")}
	awaitVersion := func(file, version string) {
		world.Await(t, file+" has "+version, func() bool { return strings.Contains(remote.File(file), version) })
		c.run("scan", "--wait")
	}
	c.show("status")

	step("Publishing shop and basket 1.4.9, which read ingress.className where 1.4.2 read ingress.class, " +
		"and cert-manager 1.17.0")
	publishUpdates(t, charts)
	awaitVersion("clusters/prod-us/shop.yaml", "1.4.9")
	awaitVersion("clusters/prod-us/basket.yaml", "1.4.9")
	awaitVersion("clusters/canary/cert-manager.yaml", "1.17.0")
	step("They go wave by wave. prod-eu sets ingress.class, and stays behind. " +
		"In production, cert-manager waits for its window.")
	c.show("status")
	c.show("diff", "shop", "--cluster", "prod-eu")
	step("$ git show")
	fmt.Println(remote.Git("show", "--unified=1", "main"))
	world.Await(t, "Slack has a message", func() bool { return len(slack.Messages()) > 0 })
	step("Slack has been told so far:")
	fmt.Println(strings.Join(slack.Messages(), "\n"))
	c.show("history")

	step("Mending prod-eu's shop in a checkout: pawl fix moves the version and the key together")
	checkout := t.TempDir()
	world.Git(t, checkout, "clone", "--quiet", remote.Address, ".")
	c.showIn(checkout, "fix", "shop", "--cluster", "prod-eu")
	step("$ git commit --all && git push && git show")
	world.Git(t, checkout, "commit", "--quiet", "--all", "--message", "Update shop to 1.4.9 in prod-eu")
	world.Git(t, checkout, "pull", "--quiet", "--rebase")
	world.Git(t, checkout, "push", "--quiet")
	fmt.Println(world.Git(t, checkout, "show"))
	awaitVersion(blockedFile, "1.4.9")
	c.show("status", "shop")
	if stay {
		explore(pawl, c.server, up.Address(t, "http"), remote.Address)
		return
	}
	step("To explore this fleet in the dashboard: make demo STAY=1")
	if code := up.Stop(); code != 0 {
		t.Fatalf("pawl up ended with %d:\n%s", code, up.Log())
	}
}

// cli runs pawl commands against the demo's installation.
type cli struct {
	t       world.T
	program string
	server  string
}

// run returns the output of a command that asks the installation, and must succeed.
func (c cli) run(args ...string) string {
	return c.runIn(filepath.Dir(c.program), append(args, "--server", c.server)...)
}

// runIn returns the output of a command that must succeed in a directory.
func (c cli) runIn(dir string, args ...string) string {
	result := world.Run(c.t, dir, c.program, args...)
	if result.Code != 0 {
		c.t.Fatalf("pawl %s: %s%s", args, result.Stdout, result.Stderr)
	}
	return result.Stdout
}

// show prints a command and its output.
func (c cli) show(args ...string) {
	step("$ pawl %s", strings.Join(args, " "))
	fmt.Print(c.run(args...))
}

// showIn prints a command that works on a checkout, and its output.
func (c cli) showIn(checkout string, args ...string) {
	step("$ pawl %s", strings.Join(args, " "))
	fmt.Print(c.runIn(checkout, args...))
}

// explore prints how to reach the installation, and blocks until the demo is interrupted.
func explore(pawl, server, web, remote string) {
	interrupted, stop := interruptContext()
	defer stop()
	step("The dashboard is at http://%s/ until you press Ctrl-C. In another terminal:", web)
	fmt.Printf(`
export PAWL_SERVER=%s PAWL_TOKEN_DIR=%s PATH=%s:"$PATH"
pawl status --state stuck
pawl approve traefik 34.1.3 --gate window --reason 'Cannot wait'
git clone %s fleet
PAWL_SERVER= pawl fix basket --repo fleet   # then commit, push, and watch
`, server, world.TokenDir(), filepath.Dir(pawl), remote)
	<-interrupted.Done()
}

func interruptContext() (context.Context, context.CancelFunc) {
	return signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
}

// step prints a heading.
func step(format string, args ...any) { fmt.Printf("\n== "+format+"\n", args...) }
