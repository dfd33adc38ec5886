package helm

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"sigs.k8s.io/yaml"
)

// Notes returns what the chart says has changed since an earlier one, which may be nil, and where to read more.
func (c *Chart) Notes(earlier *Chart) (notes, link string) {
	metadata := c.loaded.Metadata
	var links []struct{ Name, URL string }
	_ = yaml.Unmarshal([]byte(metadata.Annotations["artifacthub.io/links"]), &links) // there are other places to link to
	for _, each := range links {
		if name := strings.ToLower(each.Name); strings.Contains(name, "change") || strings.Contains(name, "release") {
			link = cmp.Or(link, each.URL)
		}
	}
	return cmp.Or(c.changelog(earlier), listChanges(metadata.Annotations["artifacthub.io/changes"])), cmp.Or(link, cmp.Or(metadata.Sources...), metadata.Home)
}

// listChanges reads both of Artifact Hub's forms.
func listChanges(written string) string {
	var plain []string
	var kinds []struct{ Kind, Description string }
	if yaml.Unmarshal([]byte(written), &kinds) == nil {
		for _, change := range kinds {
			plain = append(plain, strings.TrimPrefix(change.Kind+": "+change.Description, ": "))
		}
	} else if yaml.Unmarshal([]byte(written), &plain) != nil {
		return written
	}
	if len(plain) == 0 {
		return ""
	}
	return "- " + strings.Join(plain, "\n- ")
}

// changelog returns the entries from the chart's own version down to the earlier one's, or "" if it has none for its own.
func (c *Chart) changelog(earlier *Chart) string {
	for _, file := range c.loaded.Files {
		if !strings.EqualFold(file.Name, "CHANGELOG.md") {
			continue
		}
		lines := strings.Split(string(file.Data), "\n")
		start := slices.IndexFunc(lines, c.heading().MatchString)
		if start < 0 {
			return ""
		}
		lines = lines[start:]
		if earlier != nil {
			if end := slices.IndexFunc(lines[1:], earlier.heading().MatchString); end >= 0 {
				lines = lines[:end+1]
			}
		}
		return strings.TrimSpace(strings.Join(lines, "\n"))
	}
	return ""
}

// heading matches one that starts with the chart's version. Those of other versions may link to a comparison with it.
func (c *Chart) heading() *regexp.Regexp {
	return regexp.MustCompile(`^#+[^\d]*` + regexp.QuoteMeta(strings.TrimPrefix(c.loaded.Metadata.Version, "v")) + `($|[^\w.+-])`)
}
