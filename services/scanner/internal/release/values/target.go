package values

import (
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"helm.sh/helm/v3/pkg/strvals"

	"github.com/pawl-dev/pawl/services/scanner/internal/origin"
	"github.com/pawl-dev/pawl/services/scanner/internal/origin/yamltree"
)

const (
	maxTargetPath = 250
	maxListItems  = 10_000
	// scratchKey is the path at which content is set in an empty tree, to see how Helm parses it.
	scratchKey = "x"
)

var (
	listIndex = regexp.MustCompile(`\[(\d+)\]`)
	// validTargetPath is the pattern with which the API server validates the field.
	validTargetPath = regexp.MustCompile(`^([a-zA-Z0-9_\-.\\/]|\[[0-9]{1,5}\])+$`)
	setEscaper      = strings.NewReplacer(`\`, `\\`, ",", `\,`, "[", `\[`, "]", `\]`, "{", `\{`, "}", `\}`)
)

func checkTargetPath(targetPath string) error {
	if len(targetPath) > maxTargetPath {
		return fmt.Errorf("it is longer than %d characters", maxTargetPath)
	}
	if !validTargetPath.MatchString(targetPath) {
		return errors.New(`it may hold only letters, digits, "_-./\" and indexes such as [0]`)
	}
	if err := checkIndexes(targetPath); err != nil {
		return err
	}
	return strvals.ParseInto(targetPath+"=x", tree{})
}

// contentSyntax is how the content for a targetPath is read.
type contentSyntax int

const (
	// setSyntax is that of Helm's --set, in which commas and braces are special.
	setSyntax contentSyntax = iota
	// literalSyntax takes the content as one string.
	literalSyntax
)

// setValue writes content at a path, using Helm's --set parser in the way that Flux does.
func setValue(into tree, targetPath, content string, syntax contentSyntax) error {
	isQuoted := func(quote string) bool {
		return strings.HasPrefix(content, quote) && strings.HasSuffix(content, quote)
	}
	switch {
	case syntax == literalSyntax:
		return strvals.ParseIntoString(targetPath+"="+setEscaper.Replace(content), into)
	case isQuoted(`'`) || isQuoted(`"`):
		return strvals.ParseIntoString(targetPath+"="+strings.Trim(content, `'"`), into)
	}
	return strvals.ParseInto(targetPath+"="+content, into)
}

var errSetSyntax = errors.New("its content is not valid for Helm's --set, where commas and braces are syntax; " +
	"literal: true takes it as it is")

// setTargetPath puts a key's content at a reference's targetPath. Its errors never quote the content.
func (m *merger) setTargetPath(ref reference, content *yamltree.Node, isSecret bool) error {
	syntax := setSyntax
	if ref.isLiteral {
		syntax = literalSyntax
	}
	scratch := tree{}
	if setValue(scratch, scratchKey, content.Value, syntax) != nil {
		return errSetSyntax
	}
	if isSecret && len(scratch) > 1 && !m.options.Masker.Reveal {
		// Flux reads the text after a comma as further keys. Keys are not masked here, so they would reveal it.
		m.markUnknownInput(ref, "has a comma, so Flux splits it into further keys, which are not shown; "+
			"literal: true takes it as it is")
		syntax = literalSyntax
	}
	m.merged = mergeTrees(m.merged, m.inline)
	if setValue(m.merged, ref.targetPath, content.Value, syntax) != nil {
		return errors.New("a parent key is set already, and is not a map or a list as the path needs")
	}

	// The keys of the path are written in the release, so they are public.
	pathKeys := tree{}
	_ = setValue(pathKeys, ref.targetPath, "x", setSyntax) // checkTargetPath has accepted the path
	m.publicLayers = append(m.publicLayers, toNode(pathKeys, nil))

	markers := origin.Markers(strings.TrimPrefix(content.Marked, origin.TracedYAML(content)))
	wrapScalars(m.merged, func(leaf *yamltree.Node) *yamltree.Node {
		leaf.Marked = leaf.Value + markers
		if isSecret {
			return m.options.Masker.Mask(leaf)
		}
		return leaf
	})
	return nil
}

// wrapScalars replaces, in place, each Go scalar that Helm has written into a tree by a node. finish is called with
// each new node, and returns the node to store.
func wrapScalars(value any, finish func(*yamltree.Node) *yamltree.Node) any {
	switch value := value.(type) {
	case tree:
		for key, field := range value {
			value[key] = wrapScalars(field, finish)
		}
	case []any:
		for i, item := range value {
			value[i] = wrapScalars(item, finish)
		}
	case string:
		return finish(yamltree.NewString(value))
	case int64:
		return finish(&yamltree.Node{Kind: yamltree.Number, Value: strconv.FormatInt(value, 10)})
	case bool:
		return finish(&yamltree.Node{Kind: yamltree.Bool, Value: strconv.FormatBool(value)})
	case nil:
		return finish(&yamltree.Node{Kind: yamltree.Null, Value: "null"})
	}
	return value
}
