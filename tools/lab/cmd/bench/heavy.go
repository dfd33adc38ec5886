package main

import (
	"bytes"
	_ "embed"
	"encoding/json"
	"fmt"
	"io/fs"
	"os"
	"os/exec"

	"sigs.k8s.io/yaml"

	"github.com/pawl-dev/pawl/tools/lab/internal/world"
)

//go:embed heavy.yaml
var heavyUpgrades []byte

const heavyClusters = 10

type upgrade struct {
	Chart, From, To string
	Values          json.RawMessage
	// IsTarget is true if the upgrade must take no longer than it did in the baseline.
	IsTarget bool
}

// heavy plans upgrades of public charts, whose archives are in PAWL_CHARTS as NAME-VERSION.tgz.
func (b *bench) heavy() {
	var upgrades []upgrade
	world.Must(b, yaml.UnmarshalStrict(heavyUpgrades, &upgrades))
	for _, u := range upgrades {
		charts := world.NewCharts(b)
		for _, version := range []string{u.From, u.To} {
			archive, err := fs.ReadFile(os.DirFS(os.Getenv("PAWL_CHARTS")), u.Chart+"-"+version+".tgz")
			world.Must(b, err)
			charts.PublishArchive(u.Chart, version, archive)
		}
		plan := planOfUpgrade{bench: b, upgrade: u, dir: b.writeUpgrade(u, charts.URL)}
		current := contender{u.Chart, func() usage { return plan.run(b.program("pawl"), timeOnly) }}
		baseline := contender{"the release 1f96fb6", func() usage { return plan.run(b.baselineProgram(), timeOnly) }}
		ratio := b.pairedRatio(current, baseline)
		fmt.Printf("  %.2f times as long; largest process %d MiB\n",
			ratio, plan.run(b.program("pawl"), sampleMemory).largest)
		if u.IsTarget {
			b.expect(ratio <= 1, "1", "%s takes %.2f times as long as before", u.Chart, ratio)
		}
	}
}

// writeUpgrade returns a directory in which each cluster is due for an upgrade.
func (b *bench) writeUpgrade(u upgrade, url string) string {
	dir := b.TempDir()
	for n := range heavyClusters {
		// Most of what a chart renders contains the release's name, so different names keep clusters from sharing work.
		release := world.HelmRelease(u.Chart, u.From, "chart="+u.To) +
			fmt.Sprintf("  releaseName: site-%d\n  values: %s\n", n, u.Values)
		file := fmt.Sprintf("clusters/site-%d/all.yaml", n)
		world.Files{file: release + "---\n" + world.HelmRepository(url)}.Write(b, dir)
	}
	return dir
}

// planOfUpgrade runs pawl plan on a directory from writeUpgrade.
type planOfUpgrade struct {
	*bench
	upgrade upgrade
	dir     string
}

func (p planOfUpgrade) run(program string, mode sampling) usage {
	command := exec.Command(program, "plan", p.dir, "-o", "json")
	command.Env = world.Env(p.TempDir())
	used, out := p.bench.run(command, mode)
	if bytes.Count(out, []byte(`"preflight": "passed"`)) != heavyClusters {
		p.Fatalf("%s did not pass everywhere:\n%.3000s", p.upgrade.Chart, out)
	}
	return used
}
