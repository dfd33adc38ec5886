package helm

import (
	"bytes"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"text/template/parse"
	"time"
)

// Renders are compared, so what is random must come out the same each time; that also
// spares making RSA keys. Helm takes no functions from outside, but lookup can return some,
// and calls are pointed at those.

const functionsKind = "PawlFunctions"

// certificate has the fields of Sprig's.
type certificate struct{ Cert, Key string }

func steadyFunctions(seed int) Values {
	digest := func(arguments ...any) []byte {
		sum := sha256.Sum256(fmt.Append(nil, seed, arguments))
		return sum[:]
	}
	from := func(alphabet string) func(int) string {
		return func(length int) string {
			text := make([]byte, max(length, 0))
			noise := digest()
			for i := range text {
				text[i] = alphabet[int(noise[i%len(noise)])%len(alphabet)]
			}
			return string(text)
		}
	}
	pem := func(kind string, arguments ...any) string {
		return fmt.Sprintf("-----BEGIN %s-----\n%s\n-----END %[1]s-----\n", kind, base64.StdEncoding.EncodeToString(digest(kind, arguments)))
	}
	issue := func(arguments ...any) certificate {
		return certificate{pem("CERTIFICATE", arguments...), pem("RSA PRIVATE KEY", arguments...)}
	}
	hash := func(arguments ...any) string { return fmt.Sprintf("$2a$10$%x", digest(arguments...))[:60] }
	const letters, digits = "abcdefghijklmnopqrstuvwxyz", "0123456789"
	return Values{
		"randAlpha": from(letters), "randAlphaNum": from(letters + digits), "randAscii": from(letters + digits), "randNumeric": from(digits[1:]),
		"randBytes": func(length int) string { return base64.StdEncoding.EncodeToString([]byte(from(letters)(length))) },
		"randInt":   func(low, high int) int { return low + seed%max(high-low, 1) },
		"shuffle":   func(text string) string { return text },
		"uuidv4":    func() string { return fmt.Sprintf("%08x-0000-4000-8000-000000000000", seed) },
		"now":       func() time.Time { return time.Date(2030, time.Month(seed), seed, seed, seed, seed, 0, time.UTC) },
		"bcrypt":    hash, "encryptAES": hash,
		"htpasswd":      func(user, password string) string { return user + ":" + hash(password) },
		"genPrivateKey": func(kind string) string { return pem("PRIVATE KEY", kind) },
		"genCA":         issue, "genCAWithKey": issue, "genSelfSignedCert": issue, "genSelfSignedCertWithKey": issue,
		"genSignedCert": issue, "genSignedCertWithKey": issue, "buildCustomCert": customCertificate,
		"keys": sortedKeys, "values": sortedValues,
	}
}

func customCertificate(cert, key string) certificate {
	decoded := func(text string) string {
		content, _ := base64.StdEncoding.DecodeString(text) // it may be a stand-in
		return string(content)
	}
	return certificate{decoded(cert), decoded(key)}
}

func sortedKeys(each ...Values) []string {
	keys := []string{}
	for _, m := range each {
		keys = append(keys, slices.Sorted(maps.Keys(m))...)
	}
	return keys
}

func sortedValues(m Values) []any {
	values := []any{}
	for _, key := range sortedKeys(m) {
		values = append(values, m[key])
	}
	return values
}

var (
	unsteady         = steadyFunctions(0)
	mentionsUnsteady = regexp.MustCompile(`[\s({|](` + strings.Join(sortedKeys(unsteady), "|") + `)\b`)
	callsUnsteady    = regexp.MustCompile(`\b(rand[A-Z]|gen[A-Z]|uuidv4|now\b|htpasswd|bcrypt|shuffle)`)
	steadyCall       = regexp.MustCompile(`\(?call \(lookup "" "` + functionsKind + `" "" "-"\)\.`)
)

// Plain returns a message of Helm's with calls spelled as the chart has them.
func Plain(message string) string { return steadyCall.ReplaceAllString(message, "") }

// actionsIn returns roughly what stands between "{{" and "}}", which is all that is worth searching.
func actionsIn(template []byte) (actions []byte) {
	for found := true; found; {
		var action []byte
		_, template, found = bytes.Cut(template, []byte("{{"))
		if found {
			action, template, _ = bytes.Cut(template, []byte("}}"))
			actions = append(append(actions, ' '), action...)
		}
	}
	return actions
}

// withSteadyFunctions leaves a template that does not parse for Helm to report.
func withSteadyFunctions(template []byte) []byte {
	if !mentionsUnsteady.Match(actionsIn(template)) {
		return template
	}
	tree := parse.New("t")
	trees := map[string]*parse.Tree{}
	tree.Mode = parse.SkipFuncCheck
	if _, err := tree.Parse(string(template), "", "", trees); err != nil {
		return template
	}
	calls := map[parse.Pos]string{}
	for _, each := range trees {
		findCalls(each.Root, calls)
	}
	var steady []byte
	done := 0
	for _, at := range slices.Sorted(maps.Keys(calls)) {
		call := `call (lookup "" "` + functionsKind + `" "" "-").` + calls[at]
		if calls[at] == "now" || calls[at] == "uuidv4" { // these may stand as arguments
			call = "(" + call + ")"
		}
		steady = append(append(steady, template[done:at]...), call...)
		done = int(at) + len(calls[at])
	}
	return append(steady, template[done:]...)
}

func findCalls(node parse.Node, calls map[parse.Pos]string) {
	var children []parse.Node
	branch := func(b parse.BranchNode) []parse.Node { return []parse.Node{b.Pipe, b.List, b.ElseList} }
	switch node := node.(type) {
	case *parse.IdentifierNode:
		if unsteady[node.Ident] != nil {
			calls[node.Pos] = node.Ident
		}
	case *parse.ListNode:
		if node != nil {
			children = node.Nodes
		}
	case *parse.PipeNode:
		for i := 0; node != nil && i < len(node.Cmds); i++ {
			children = append(children, node.Cmds[i].Args...)
		}
	case *parse.ActionNode:
		children = []parse.Node{node.Pipe}
	case *parse.TemplateNode:
		children = []parse.Node{node.Pipe}
	case *parse.ChainNode:
		children = []parse.Node{node.Node}
	case *parse.IfNode:
		children = branch(node.BranchNode)
	case *parse.RangeNode:
		children = branch(node.BranchNode)
	case *parse.WithNode:
		children = branch(node.BranchNode)
	}
	for _, child := range children {
		findCalls(child, calls)
	}
}
