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
	// In Maintainers and Dependencies, a nil item stands for a null, which Helm refuses.
	Maintainers  []*listItem `json:"maintainers"`
	Dependencies []*listItem `json:"dependencies"`
}

// listItem is a maintainer or a dependency.
type listItem struct {
	Alias string `json:"alias"`
}

func entryFromYAML(node *yaml.Node) *entry {
	e := &entry{}
	for _, field := range yamldoc.Entries(node) {
		value := yamldoc.Resolve(field.Value)
		switch field.Key.Value {
		case "name":
			e.Name = yamldoc.Text(value)
		case "version":
			e.Version = yamldoc.Text(value)
		case "type":
			e.Type = yamldoc.Text(value)
		case "digest":
			e.Digest = yamldoc.Text(value)
		case "created":
			e.Created = yamldoc.Text(value)
		case "deprecated":
			e.Deprecated, _ = yamldoc.Bool(value.Value)
		case "urls":
			if len(value.Content) > 0 {
				e.URLs = []string{yamldoc.Text(value.Content[0])}
			}
		case "maintainers":
			e.Maintainers = appendListItems(e.Maintainers, value)
		case "dependencies":
			e.Dependencies = appendListItems(e.Dependencies, value)
		}
	}
	return e
}

func appendListItems(items []*listItem, list *yaml.Node) []*listItem {
	for _, node := range list.Content {
		if yamldoc.IsNull(node) {
			items = append(items, nil)
		} else {
			items = append(items, &listItem{Alias: yamldoc.Text(node, "alias")})
		}
	}
	return items
}

var aliasFormat = regexp.MustCompile(`^[\w-]*$`)

// isValid reports whether Helm would keep the entry. Pawl drops the same entries as Helm, so that Flux can find
// every version that Pawl commits. A nil entry is invalid.
func (e *entry) isValid() bool {
	if e == nil || e.Name != path.Base(e.Name) || e.Name == "." || e.Name == ".." {
		return false
	}
	if _, err := semver.NewVersion(e.Version); err != nil {
		return false
	}
	hasKnownType := e.Type == "" || e.Type == "application" || e.Type == "library"
	return hasKnownType &&
		!slices.Contains(e.Maintainers, nil) &&
		!slices.ContainsFunc(e.Dependencies, isInvalidDependency)
}

func isInvalidDependency(dependency *listItem) bool {
	return dependency == nil || !aliasFormat.MatchString(dependency.Alias)
}

// add adds an entry to the named chart's catalog, or counts the entry as invalid.
func (c Charts) add(name string, e *entry) error {
	catalog := c.ensureCatalog(name)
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
	// Archives are cached by digest. For an archive in a registry, only the registry's own digest can be verified, so
	// the index's digest is dropped.
	if strings.HasPrefix(version.GetUrl(), "oci://") {
		version.Digest = ""
	}
	if created, err := time.Parse(time.RFC3339, e.Created); err == nil && !created.IsZero() {
		version.Created = timestamppb.New(created)
	}
	catalog.Versions = append(catalog.Versions, version)
	return nil
}

// ensureCatalog returns the named chart's catalog, which it creates if needed.
func (c Charts) ensureCatalog(name string) *pawlv1.Catalog {
	if c[name] == nil {
		c[name] = &pawlv1.Catalog{Name: name}
	}
	return c[name]
}

// sortVersions sorts each catalog's versions as strings, and returns c. Of two entries for one version, it keeps the
// entry that is listed first.
func (c Charts) sortVersions() Charts {
	for _, catalog := range c {
		slices.SortStableFunc(catalog.Versions, func(a, b *pawlv1.Version) int {
			return cmp.Compare(a.GetVersion(), b.GetVersion())
		})
		catalog.Versions = slices.CompactFunc(catalog.Versions, func(a, b *pawlv1.Version) bool {
			return a.GetVersion() == b.GetVersion()
		})
	}
	return c
}
