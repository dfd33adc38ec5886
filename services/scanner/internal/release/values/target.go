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
)

var listIndex = regexp.MustCompile(`\[(\d+)\]`)

// validTargetPath is the API server's check.
var validTargetPath = regexp.MustCompile(`^([a-zA-Z0-9_\-.\\/]|\[[0-9]{1,5}\])+$`)

var escapeSyntax = strings.NewReplacer(`\`, `\\`, ",", `\,`, "[", `\[`, "]", `\]`, "{", `\{`, "}", `\}`)

func checkTargetPath(path string) error {
	if len(path) > maxTargetPath {
		return fmt.Errorf("it is longer than %d characters", maxTargetPath)
	}
	if !validTargetPath.MatchString(path) {
		return errors.New(`it may hold only letters, digits, "_-./\" and indexes such as [0]`)
	}
	items := 0
	for _, found := range listIndex.FindAllStringSubmatch(path, -1) {
		index, _ := strconv.Atoi(found[1])
		items += index
	}
	if items > maxListItems {
		return fmt.Errorf("its indexes add up to more than the limit of %d", maxListItems)
	}
	return strvals.ParseInto(path+"=x", tree{})
}

// assign is Flux's use of Helm's --set.
func assign(into tree, path, content string, isLiteral bool) error {
	isQuoted := func(quote string) bool { return strings.HasPrefix(content, quote) && strings.HasSuffix(content, quote) }
	switch {
	case isLiteral:
		return strvals.ParseIntoString(path+"="+escapeSyntax.Replace(content), into)
	case isQuoted(`'`) || isQuoted(`"`):
		return strvals.ParseIntoString(path+"="+strings.Trim(content, `'"`), into)
	}
	return strvals.ParseInto(path+"="+content, into)
}

var errSetSyntax = errors.New("its content is not valid for Helm's --set, where commas and braces are syntax; literal: true takes it as it is")

// setPath puts a key's content at a targetPath. Its errors never quote the content.
func (r *reading) setPath(ref reference, content *yamltree.Node, isSecret bool) error {
	alone := tree{}
	if assign(alone, "x", content.Value, ref.isLiteral) != nil {
		return errSetSyntax
	}
	text := content.Value
	isLiteral := ref.isLiteral
	if isSecret && len(alone) > 1 && !r.Masker.Reveal {
		// Flux takes the text after a comma for further keys, and keys are shown.
		r.unknown(ref, "has a comma, so Flux splits it into further keys, which are not shown; literal: true takes it as it is")
		isLiteral = true
	}
	r.result = merge(r.result, r.inline)
	if assign(r.result, ref.targetPath, text, isLiteral) != nil {
		return errors.New("something on the way there is set already, and is not a map or a list as the path needs")
	}
	pathAlone := tree{}
	_ = assign(pathAlone, ref.targetPath, "x", false) // checkTargetPath has tried it
	r.publicLayers = append(r.publicLayers, freeze(pathAlone))
	markers := origin.Markers(strings.TrimPrefix(content.Marked, origin.TracedYAML(content)))
	adopt(r.result, func(leaf *yamltree.Node) *yamltree.Node {
		leaf.Marked = leaf.Value + markers
		if isSecret {
			return r.Masker.Mask(leaf)
		}
		return leaf
	})
	return nil
}

// adopt turns the leaves that Helm has written into nodes, in place.
func adopt(value any, finish func(*yamltree.Node) *yamltree.Node) any {
	switch value := value.(type) {
	case tree:
		for key, field := range value {
			value[key] = adopt(field, finish)
		}
	case []any:
		for i, item := range value {
			value[i] = adopt(item, finish)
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
