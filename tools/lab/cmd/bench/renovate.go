package main

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"

	"github.com/pawl-dev/pawl/tools/lab/internal/reference"
	"github.com/pawl-dev/pawl/tools/lab/internal/world"
)

const renovateConfig = `{
  "onboarding": false, "requireConfig": "optional", "enabledManagers": ["flux"], "fetchChangeLogs": "off",
  "flux": {"managerFilePatterns": ["/^(clusters|apps)/.+\\.yaml$/"]},
  "packageRules": [{"matchManagers": ["flux"], "allowedVersions": "~1.4"}]
}`

type renovateReport struct {
	Repositories map[string]struct {
		PackageFiles struct {
			Flux []struct {
				Deps []struct{ Updates []struct{ NewValue string } }
			}
		}
	}
}

func (r renovateReport) updates() (found int) {
	for _, repository := range r.Repositories {
		for _, file := range repository.PackageFiles.Flux {
			for _, dependency := range file.Deps {
				if len(dependency.Updates) == 1 && dependency.Updates[0].NewValue == reference.Target {
					found++
				}
			}
		}
	}
	return found
}

// runRenovate measures how long Renovate takes to find the updates. The clone is made for it, outside the measured
// time, and it edits, renders and pushes nothing.
func (b *bench) runRenovate(fleet *reference.Fleet) usage {
	fleet.Reset()
	home := b.TempDir()
	checkout := b.TempDir()
	world.Git(b, checkout, "clone", "--quiet", fleet.Remote.Dir, ".")
	world.Files{"config.json": renovateConfig}.Write(b, home)
	file := filepath.Join(home, "report.json")
	command := exec.Command(b.renovate,
		"--platform=local", "--dry-run=lookup", "--report-type=file", "--report-path="+file, "--base-dir="+home)
	command.Dir = checkout
	command.Env = append(world.Env(home), "RENOVATE_CONFIG_FILE="+filepath.Join(home, "config.json"))
	used, _ := b.run(command, timeOnly)
	content, err := os.ReadFile(file)
	world.Must(b, err)
	var report renovateReport
	world.Must(b, json.Unmarshal(content, &report))
	if report.updates() != fleet.Releases() {
		b.Fatalf("Renovate found %d of %d updates", report.updates(), fleet.Releases())
	}
	fmt.Printf("  Renovate looked up %d updates: %.2f s, %.2f s of CPU\n",
		report.updates(), used.wall.Seconds(), used.cpu.Seconds())
	return used
}
