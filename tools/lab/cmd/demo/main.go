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
	charts.PublishArchive("shop", "1.4.2", shopChart(s, "1.4.2", "ingress.class"))
	charts.Publish("ledger", "3.1.0", "3.1.1")
	fleet := world.Shop(charts.URL)
	fleet["clusters/prod/ledger.yaml"] = world.HelmRelease("ledger", "3.1.0", "chart=patch", "hold=Year-end close")
	fleet["clusters/prod/shop.yaml"] += "  values:\n    ingress:\n      class: internal\n"
	fleet["clusters/staging/shop.yaml"] += "  values:\n    replicas: 2\n"
	// Both clusters take the basket from one file, and only production gives it a class.
	fleet["base/kustomization.yaml"], fleet["base/basket.yaml"] = "resources: [basket.yaml]", world.HelmRelease("basket", "1.4.2", "chart=~1.4")
	fleet["clusters/staging/kustomization.yaml"] = "resources: [charts.yaml, shop.yaml, ../../base]\n"
	fleet["clusters/prod/kustomization.yaml"] = "resources: [charts.yaml, shop.yaml, ledger.yaml, ../../base]\npatches:\n- target: {name: basket}\n" +
		"  patch: |\n    - {op: add, path: /spec/values, value: {ingress: {class: internal}}}\n"
	charts.PublishArchive("basket", "1.4.2", shopChart(s, "1.4.2", "ingress.class"))
	remote := world.NewRemote(s, fleet)
	step("A chart repository is at %s, and a fleet at %s. This is clusters/prod/shop.yaml:", charts.URL, remote.Address)
	fmt.Println(remote.File("clusters/prod/shop.yaml"))

	step("$ pawl up %s --interval 1s", remote.Address)
	up := world.Start(s, append(world.Env(s.TempDir()), "PAWL_SLACK_WEBHOOK="+slack.Webhook),
		pawl, "up", remote.Address, "--interval", "1s", "--listen", "127.0.0.1:0")
	server := up.Address(s, "api")
	show := func(command ...string) {
		step("$ pawl %s", strings.Join(command, " "))
		result := world.Run(s, bin, pawl, append(command, "--server", server)...)
		if fmt.Print(result.Stdout); result.Code != 0 {
			s.Fatalf("pawl %s: %s", command, result.Stderr)
		}
	}
	show("status")

	step("Publishing shop and basket 1.4.9, which read ingress.className where 1.4.2 read ingress.class")
	for _, chart := range []string{"shop", "basket"} {
		charts.PublishArchive(chart, "1.4.9", shopChart(s, "1.4.9", "ingress.className"))
	}
	world.Await(s, "Slack has heard of it all", func() bool {
		heard := strings.Join(slack.Messages(), "")
		return strings.Contains(heard, "made 1 commit") && strings.Contains(heard, "basket")
	})
	step("Staging has its own pin of shop, and takes it. Production stays, and so do both on the pin of basket that they share.")
	show("scan", "--wait")
	show("diff", "shop", "--cluster", "prod")
	step("$ git show")
	fmt.Println(remote.Git("show", "--unified=1", "main"))
	step("Slack was told:")
	fmt.Println(strings.Join(slack.Messages(), "\n"))

	step("Mending production's values in git")
	remote.Commit("Rename ingress.class", world.Files{
		"clusters/prod/shop.yaml": strings.Replace(fleet["clusters/prod/shop.yaml"], "class:", "className:", 1),
	})
	world.Await(s, "production is updated", func() bool { return strings.Contains(remote.File("clusters/prod/shop.yaml"), "1.4.9") })
	show("scan", "--wait")
	show("history")
	if code := up.Stop(); code != 0 {
		s.Fatalf("pawl up ended with %d:\n%s", code, up.Log())
	}
}

func shopChart(s *stage, version, classKey string) []byte {
	return world.Archive(s, "shop", version, world.Files{
		"values.yaml": "replicas: 1\ningress: {" + strings.TrimPrefix(classKey, "ingress.") + ": public}\n",
		"templates/ingress.yaml": "apiVersion: networking.k8s.io/v1\nkind: Ingress\nmetadata:\n  name: {{ .Release.Name }}\n" +
			"spec:\n  ingressClassName: {{ .Values." + classKey + " }}\n",
		"templates/settings.yaml": "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: {{ .Release.Name }}\ndata:\n  replicas: {{ quote .Values.replicas }}\n",
	})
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
