package helmindex

import (
	"cmp"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/Masterminds/semver/v3"
	"go.yaml.in/yaml/v4"
	"google.golang.org/protobuf/types/known/timestamppb"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/sizelimit"
	"github.com/pawl-dev/pawl/services/internal/yamldoc"
)

// entry is the part of an index entry that Pawl keeps or Helm checks.
type entry struct {
	Name       string   `json:"name"`
	Version    string   `json:"version"`
	Type       string   `json:"type"`
	Digest     string   `json:"digest"`
	Created    string   `json:"created"`
	Deprecated bool     `json:"deprecated"`
	URLs       []string `json:"urls"`
	// A nil item stands for a null.
	Maintainers  []*part `json:"maintainers"`
	Dependencies []*part `json:"dependencies"`
}

type part struct {
	Alias string `json:"alias"`
}

func entryFromYAML(node *yaml.Node) *entry {
	e := &entry{}
	texts := map[string]*string{"name": &e.Name, "version": &e.Version, "type": &e.Type, "digest": &e.Digest, "created": &e.Created}
	parts := map[string]*[]*part{"maintainers": &e.Maintainers, "dependencies": &e.Dependencies}
	for _, field := range yamldoc.Entries(node) {
		key := field.Key.Value
		value := yamldoc.Resolve(field.Value)
		switch {
		case texts[key] != nil:
			*texts[key] = yamldoc.Text(value)
		case key == "deprecated":
			e.Deprecated, _ = yamldoc.Bool(value.Value)
		case key == "urls" && len(value.Content) > 0:
			e.URLs = []string{yamldoc.Text(value.Content[0])}
		case parts[key] != nil:
			for _, item := range value.Content {
				var p *part
				if !yamldoc.IsNull(item) {
					p = &part{Alias: yamldoc.Text(item, "alias")}
				}
				*parts[key] = append(*parts[key], p)
			}
		}
	}
	return e
}

var aliasFormat = regexp.MustCompile(`^[\w-]*$`)

// isValid agrees with Helm, which drops other entries, so that Flux can find whatever is committed.
func (e *entry) isValid() bool {
	if e == nil || e.Name != path.Base(e.Name) || e.Name == "." || e.Name == ".." {
		return false
	}
	_, err := semver.NewVersion(e.Version)
	return err == nil && (e.Type == "" || e.Type == "application" || e.Type == "library") &&
		!slices.Contains(e.Maintainers, nil) &&
		!slices.ContainsFunc(e.Dependencies, func(p *part) bool { return p == nil || !aliasFormat.MatchString(p.Alias) })
}

// add takes an entry of the chart of that name.
func (c Charts) add(name string, e *entry) error {
	catalog := c.open(name)
	if !e.isValid() {
		catalog.InvalidEntries++
		return nil
	}
	if len(catalog.GetVersions()) == sizelimit.Tags {
		return fmt.Errorf("chart %s has more than the limit of %d versions", name, sizelimit.Tags)
	}
	version := &pawlv1.Version{Version: e.Version, Digest: e.Digest, Deprecated: e.Deprecated}
	if len(e.URLs) > 0 {
		version.Url = e.URLs[0]
	}
	// Caches go by the digest, and for such an entry only the registry's can be checked.
	if strings.HasPrefix(version.GetUrl(), "oci://") {
		version.Digest = ""
	}
	if created, err := time.Parse(time.RFC3339, e.Created); err == nil && !created.IsZero() {
		version.Created = timestamppb.New(created)
	}
	catalog.Versions = append(catalog.Versions, version)
	return nil
}

func (c Charts) open(name string) *pawlv1.Catalog {
	if c[name] == nil {
		c[name] = &pawlv1.Catalog{Name: name}
	}
	return c[name]
}

// sorted keeps the first listed of two entries for one version.
func (c Charts) sorted() Charts {
	for _, catalog := range c {
		slices.SortStableFunc(catalog.Versions, func(a, b *pawlv1.Version) int { return cmp.Compare(a.GetVersion(), b.GetVersion()) })
		catalog.Versions = slices.CompactFunc(catalog.Versions, func(a, b *pawlv1.Version) bool { return a.GetVersion() == b.GetVersion() })
	}
	return c
}
