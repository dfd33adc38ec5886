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

type upgrade struct {
	Chart, From, To string
	Values          json.RawMessage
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
		for _, clusters := range []int{1, 10} {
			fmt.Printf("  %s in %d: %s\n", u.Chart, clusters, b.planUpgrade(u, charts.URL, clusters))
		}
	}
}

func (b *bench) planUpgrade(u upgrade, url string, clusters int) usage {
	dir := b.TempDir()
	for n := range clusters {
		// Most of what a chart renders contains the release's name, so different names keep clusters from sharing work.
		release := world.HelmRelease(u.Chart, u.From, "chart="+u.To) +
			fmt.Sprintf("  releaseName: site-%d\n  values: %s\n", n, u.Values)
		file := fmt.Sprintf("clusters/site-%d/all.yaml", n)
		world.Files{file: release + "---\n" + world.HelmRepository(url)}.Write(b, dir)
	}
	return b.repeat(func(mode sampling) usage {
		command := exec.Command(b.program("pawl"), "plan", dir, "-o", "json")
		command.Env = world.Env(b.TempDir())
		used, out := b.run(command, mode)
		if bytes.Count(out, []byte(`"preflight": "passed"`)) != clusters {
			b.Fatalf("%s did not pass everywhere:\n%.3000s", u.Chart, out)
		}
		return used
	})
}
