package helmindex

import (
	"cmp"
	"path"
	"regexp"
	"slices"
	"time"

	"github.com/Masterminds/semver/v3"
	"go.yaml.in/yaml/v4"
	"google.golang.org/protobuf/types/known/timestamppb"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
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
		key, value := field.Key.Value, yamldoc.Resolve(field.Value)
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

func catalog(name string, entries []*entry) *pawlv1.Catalog {
	result := &pawlv1.Catalog{Name: name}
	for _, e := range entries {
		if !e.isValid() {
			result.InvalidEntries++
			continue
		}
		version := &pawlv1.Version{Version: e.Version, Digest: e.Digest, Deprecated: e.Deprecated}
		if len(e.URLs) > 0 {
			version.Url = e.URLs[0]
		}
		if created, err := time.Parse(time.RFC3339, e.Created); err == nil && !created.IsZero() {
			version.Created = timestamppb.New(created)
		}
		result.Versions = append(result.Versions, version)
	}
	// Of two entries for one version, the first listed is kept.
	slices.SortStableFunc(result.Versions, func(a, b *pawlv1.Version) int { return cmp.Compare(a.GetVersion(), b.GetVersion()) })
	result.Versions = slices.CompactFunc(result.Versions, func(a, b *pawlv1.Version) bool { return a.GetVersion() == b.GetVersion() })
	return result
}
