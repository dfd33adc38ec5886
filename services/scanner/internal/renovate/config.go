// Package renovate reads a repository's Renovate configuration, and says in Pawl's terms what that configuration does
// to one chart or image. Where Pawl cannot do the same, the answer is stricter, and the configuration gets a note.
package renovate

import (
	"bytes"
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/pawl-dev/pawl/internal/lists"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/problem"
)

// fileNames are the files that Renovate looks for. It reads only the first that exists.
var fileNames = []string{
	"renovate.json", "renovate.jsonc", "renovate.json5",
	".github/renovate.json", ".github/renovate.jsonc", ".github/renovate.json5",
	".gitlab/renovate.json", ".gitlab/renovate.jsonc", ".gitlab/renovate.json5",
	".renovaterc", ".renovaterc.json", ".renovaterc.jsonc", ".renovaterc.json5",
	".forgejo/renovate.json", ".forgejo/renovate.jsonc", ".forgejo/renovate.json5",
	".gitea/renovate.json", ".gitea/renovate.jsonc", ".gitea/renovate.json5",
	packageFile,
}

// packageFile counts only if it has the key "renovate".
const packageFile = "package.json"

// Repository is where a configuration is read from.
type Repository interface {
	// Has reports whether a file exists.
	Has(path string) bool
	Read(path string) ([]byte, error)
	// IsNamed reports whether OWNER/NAME is known to be this repository.
	IsNamed(name string) bool
}

// Config is a configuration with its presets.
type Config struct {
	// Files has the files that were read, starting with the configuration's own.
	Files []string
	// IsIncomplete is true if Renovate may have restrictions that Pawl could not read.
	IsIncomplete bool

	// layers has the presets and then the configuration itself. A later layer overrides an earlier layer.
	layers []*node
	rules  []*rule
	notes  map[string]*pawlv1.Problem
	// usedIgnores has the items of ignoreDeps that have matched a dependency.
	usedIgnores map[*node]bool
	// otherKeys has, for each file, the first line of each key that Pawl has no use for.
	otherKeys map[string]map[string]int
}

// Load reads a repository's configuration. It returns nil if there is none.
func Load(repository Repository) (*Config, error) {
	c := &Config{
		notes:       map[string]*pawlv1.Problem{},
		usedIgnores: map[*node]bool{},
		otherKeys:   map[string]map[string]int{},
	}
	l := &loader{config: c, repository: repository}
	root, err := l.readRoot()
	if root == nil || err != nil {
		return nil, err
	}
	l.ignored = root.get("ignorePresets").texts()
	c.layers, err = l.expand(root, c.noteUnreadPreset)
	if err != nil {
		return nil, err
	}
	for _, layer := range c.layers {
		if err := l.addRules(layer, nil); err != nil {
			return nil, err
		}
		c.noteOtherKeys(layer)
	}
	c.checkEnabledManagers()
	return c, nil
}

// loader reads a configuration's files.
type loader struct {
	config     *Config
	repository Repository
	// ignored has the presets under ignorePresets, and expanding has those that are being expanded.
	ignored, expanding []string
	presetCount        int
}

func (l *loader) readRoot() (*node, error) {
	for _, name := range fileNames {
		if !l.repository.Has(name) {
			continue
		}
		if name != packageFile {
			return l.readFile(name, nil)
		}
		if content, err := l.repository.Read(name); err != nil || !bytes.Contains(content, []byte(`"renovate"`)) {
			break
		}
		root, err := l.readFile(name, nil)
		return root.get("renovate"), err
	}
	return nil, nil
}

// readFile parses a file. arguments are those of a preset.
func (l *loader) readFile(name string, arguments []string) (*node, error) {
	content, err := l.repository.Read(name)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	if !slices.Contains(l.config.Files, name) {
		l.config.Files = append(l.config.Files, name)
	}
	if len(bytes.TrimSpace(content)) == 0 {
		content = []byte("{}") // Renovate reads an empty file as an empty configuration
	}
	locate := func(line int) *pawlv1.Location { return problem.At(name, line) }
	return parse([]byte(withArguments(string(content), arguments)), locate)
}

// addRules adds the package rules of a layer, including those in its inner objects. parent is the rule or the scope
// that the layer is a part of, or nil.
func (l *loader) addRules(layer *node, parent *rule) error {
	for _, written := range layer.get("packageRules").list() {
		if err := l.addRule(written, parent); err != nil {
			return err
		}
	}
	for _, key := range slices.Concat(managers, updateTypes, []string{groupKey, forceKey}) {
		inner := layer.get(key)
		if inner == nil {
			continue
		}
		scope := &rule{block: key, parent: parent}
		if slices.Contains(managers, key) {
			scope = &rule{manager: key, parent: parent}
		}
		if err := l.addRules(inner, scope); err != nil {
			return err
		}
	}
	return nil
}

func (l *loader) addRule(written *node, parent *rule) error {
	r := &rule{at: written.at, parent: parent}
	layers, err := l.expand(written, func(reference *node, _ string) { r.unreadPreset = reference })
	if err != nil {
		return err
	}
	r.layers = layers
	l.config.rules = append(l.config.rules, r)
	for _, layer := range layers {
		if err := l.addRules(layer, r); err != nil {
			return err
		}
	}
	return nil
}

func (c *Config) noteUnreadPreset(reference *node, why string) {
	c.IsIncomplete = true
	c.note(reference.at, "the preset %q %s; as it may have restrictions, Pawl proposes only patches and merges none",
		reference.text, why)
}

// checkEnabledManagers notes a configuration under which Renovate does not look at the fleet's files at all.
func (c *Config) checkEnabledManagers() {
	enabled := c.last("enabledManagers")
	isRelevant := func(name string) bool { return slices.Contains(managers, name) || name == customManager }
	if len(enabled.list()) > 0 && !slices.ContainsFunc(enabled.texts(), isRelevant) {
		c.IsIncomplete = true
		c.note(enabled.at, "enabledManagers has no manager for the fleet's files, so Renovate does not update them; "+
			"Pawl proposes only patches and merges none")
	}
}

// CheckBranch notes a configuration under which Renovate is not known to update the branch that Pawl reads. branch is
// "" if its name is unknown.
func (c *Config) CheckBranch(branch string) {
	selects := func(pattern string) bool {
		return pattern == "$default" || (branch != "" && matchesList([]string{pattern}, branch) == yes)
	}
	for _, key := range branchKeys {
		if listed := c.last(key); len(listed.list()) > 0 && !slices.ContainsFunc(listed.texts(), selects) {
			c.IsIncomplete = true
			c.note(listed.at, "%s is not known to include this branch, so Renovate may not update it; "+
				"Pawl proposes only patches and merges none", key)
		}
	}
}

// branchKeys are the present and the former keys for the branches that Renovate updates.
var branchKeys = []string{"baseBranchPatterns", "baseBranches", "baseBranch"}

// last returns the value that the last layer with a key gives it, or nil.
func (c *Config) last(key string) *node {
	for _, layer := range slices.Backward(c.layers) {
		if value := layer.get(key); value != nil {
			return value
		}
	}
	return nil
}

func (c *Config) note(at *pawlv1.Location, format string, args ...any) {
	found := problem.Warning(at, fmt.Sprintf(format, args...))
	c.notes[problem.String(found)] = found
}

// carriedKeys are the keys that are carried over or have notes of their own, and those that are not settings.
var carriedKeys = slices.Concat(settingKeys, managers, updateTypes, branchKeys, []string{
	"$schema", "description", "extends", "ignorePresets", "packageRules", "enabledManagers",
	"ignoreDeps", "ignorePaths", "includePaths", forceKey,
})

// noteOtherKeys records the keys of an object that Pawl has no use for.
func (c *Config) noteOtherKeys(object *node) {
	file := object.at.GetFile()
	for key, value := range object.fields {
		if slices.Contains(carriedKeys, key) || isMatcher(key) {
			continue
		}
		if c.otherKeys[file] == nil {
			c.otherKeys[file] = map[string]int{}
		}
		line := int(value.at.GetLine())
		c.otherKeys[file][key] = min(line, cmp.Or(c.otherKeys[file][key], line))
	}
}

// Notes returns what could not be carried over exactly. Call it after Evaluate has seen every chart and image.
func (c *Config) Notes() []*pawlv1.Problem {
	for _, r := range c.rules {
		if !r.hasMatched && r.hasSettings() {
			c.note(r.at, "this rule is not carried over, as it matches no update of the fleet's charts and images")
		}
	}
	for _, layer := range c.layers {
		for _, name := range layer.get("ignoreDeps").list() {
			if !c.usedIgnores[name] {
				c.note(name.at, "%q in ignoreDeps is not carried over, as it holds no chart or image", name.text)
			}
		}
	}
	for file, lines := range c.otherKeys {
		keys := lists.Map(slices.Sorted(maps.Keys(lines)), func(key string) string {
			return fmt.Sprintf("%s (line %d)", key, lines[key])
		})
		first := slices.Min(slices.Collect(maps.Values(lines)))
		c.note(problem.At(file, first), "not carried over: %s", strings.Join(keys, ", "))
	}
	return problem.Sorted(slices.Collect(maps.Values(c.notes)))
}
