package helm

import (
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"text/template"
	"time"
)

// Renders are compared with each other, so a function that is random, reads the clock or depends on a map's order must
// give the same result each time. This file has deterministic replacements for those functions. The replacements also
// save the time of generating RSA keys. Renderer.RedirectCalls makes a chart's templates call them.

const (
	letters = "abcdefghijklmnopqrstuvwxyz"
	digits  = "0123456789"
	// bcryptLength is the length of a real bcrypt hash.
	bcryptLength = 60
)

var (
	// replacedFunctions is used only for its keys.
	replacedFunctions = deterministicFunctions(0)
	// replacedNamePattern is a quick test that saves parsing most templates.
	replacedNamePattern = regexp.MustCompile(`[\s({|](` + strings.Join(sortedKeys(replacedFunctions), "|") + `)\b`)
	randomCallPattern   = regexp.MustCompile(`\b(rand[A-Z]|gen[A-Z]|uuidv4|now\b|htpasswd|bcrypt|shuffle)`)
)

// MayRenderRandomly reports whether two renders of one input can differ. Under Helm 3 only the calls in templates are
// replaced, so they can differ if tpl is given a random function by one of the chart's other files, or by the values.
func (c *Chart) MayRenderRandomly(valuesJSON []byte) bool {
	if c.renderer.RedirectsTplCalls() {
		return false
	}
	return c.hasRandomFiles || callsRandomFunction(valuesJSON)
}

func callsRandomFunction(source []byte) bool {
	return randomCallPattern.Match(extractActions(source))
}

// deterministicFunctions returns the replacements, by the names of Sprig's functions. Their results depend only on
// their arguments and on the seed.
func deterministicFunctions(seed int) template.FuncMap {
	g := generator{seed: seed}
	return template.FuncMap{
		"randAlpha":    g.stringFunction(letters),
		"randAlphaNum": g.stringFunction(letters + digits),
		"randAscii":    g.stringFunction(letters + digits),
		"randNumeric":  g.stringFunction(digits[1:]),
		"randBytes":    g.base64Bytes,
		"randInt":      g.integer,
		"shuffle":      func(s string) string { return s },
		"uuidv4":       g.uuid,
		"now":          g.now,

		"bcrypt":     g.passwordHash,
		"encryptAES": g.passwordHash,
		"htpasswd":   g.htpasswd,

		"genPrivateKey":            g.privateKey,
		"genCA":                    g.certificate,
		"genCAWithKey":             g.certificate,
		"genSelfSignedCert":        g.certificate,
		"genSelfSignedCertWithKey": g.certificate,
		"genSignedCert":            g.certificate,
		"genSignedCertWithKey":     g.certificate,
		"buildCustomCert":          customCertificate,

		"keys":   sortedKeys,
		"values": sortedValues,
	}
}

// generator makes results that look random from a seed.
type generator struct{ seed int }

func (g generator) digest(arguments ...any) []byte {
	sum := sha256.Sum256(fmt.Append(nil, g.seed, arguments))
	return sum[:]
}

func (g generator) stringFunction(alphabet string) func(length int) string {
	return func(length int) string { return string(g.characters(alphabet, length)) }
}

func (g generator) characters(alphabet string, length int) []byte {
	result := make([]byte, max(length, 0))
	digest := g.digest()
	for i := range result {
		result[i] = alphabet[int(digest[i%len(digest)])%len(alphabet)]
	}
	return result
}

func (g generator) base64Bytes(length int) string {
	return base64.StdEncoding.EncodeToString(g.characters(letters, length))
}

func (g generator) integer(low, high int) int {
	return low + g.seed%max(high-low, 1)
}

func (g generator) uuid() string {
	return fmt.Sprintf("%08x-0000-4000-8000-000000000000", g.seed)
}

// now puts the seed in every part of the time but the year, so that most formats show a change of seed.
func (g generator) now() time.Time {
	return time.Date(2030, time.Month(g.seed), g.seed, g.seed, g.seed, g.seed, 0, time.UTC)
}

func (g generator) passwordHash(arguments ...any) string {
	return fmt.Sprintf("$2a$10$%x", g.digest(arguments...))[:bcryptLength]
}

func (g generator) htpasswd(user, password string) string {
	return user + ":" + g.passwordHash(password)
}

// pemBlock returns a text in the form of a PEM block. Its content is only a hash.
func (g generator) pemBlock(blockType string, arguments ...any) string {
	content := base64.StdEncoding.EncodeToString(g.digest(blockType, arguments))
	return fmt.Sprintf("-----BEGIN %s-----\n%s\n-----END %[1]s-----\n", blockType, content)
}

func (g generator) privateKey(algorithm string) string {
	return g.pemBlock("PRIVATE KEY", algorithm)
}

// certificate has the same fields as Sprig's certificate.
type certificate struct{ Cert, Key string }

func (g generator) certificate(arguments ...any) certificate {
	return certificate{
		Cert: g.pemBlock("CERTIFICATE", arguments...),
		Key:  g.pemBlock("RSA PRIVATE KEY", arguments...),
	}
}

// customCertificate validates nothing, because its arguments may be stand-ins or the results of the functions above.
func customCertificate(encodedCert, encodedKey string) certificate {
	cert, _ := base64.StdEncoding.DecodeString(encodedCert)
	key, _ := base64.StdEncoding.DecodeString(encodedKey)
	return certificate{Cert: string(cert), Key: string(key)}
}

func sortedKeys(tables ...Values) []string {
	keys := []string{}
	for _, table := range tables {
		keys = append(keys, slices.Sorted(maps.Keys(table))...)
	}
	return keys
}

// sortedValues returns the values of a map in the order of their keys.
func sortedValues(table Values) []any {
	values := []any{}
	for _, key := range sortedKeys(table) {
		values = append(values, table[key])
	}
	return values
}
