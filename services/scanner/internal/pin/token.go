package pin

import (
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"strings"

	"github.com/pawl-dev/pawl/services/scanner/internal/images"
	"github.com/pawl-dev/pawl/services/scanner/internal/origin/yamltree"
)

// tokenPrefix starts every version token. A token is a made-up version or digest that is unique to one pin. A trial
// writes it in the pin's place and looks for it in the result, and a preflight replaces it with a real version.
const tokenPrefix = "9999.0."

// tokenSet holds the numbers of the tokens that an inventory's pins have been given.
type tokenSet map[uint64]bool

// allocate returns a number that it has not returned before. Unless two hashes collide, the number depends only on
// the name, so that a trial's builds and a release's verdicts stay cached while other pins come and go.
func (used tokenSet) allocate(name string) uint64 {
	// All numbers have 17 digits, so that no token is the start of another.
	const least, count = 1e16, 9e16
	sum := sha256.Sum256([]byte(name))
	for {
		number := least + binary.BigEndian.Uint64(sum[:])%count
		if !used[number] {
			used[number] = true
			return number
		}
		sum = sha256.Sum256(sum[:])
	}
}

// assignTokens gives the pin the tokens for its version, without a chart's "v", and for its digest.
func (p *Pin) assignTokens(used tokenSet) {
	number := used.allocate(p.consumerNames()[0])
	p.Message.Token = fmt.Sprintf("%s%d0", tokenPrefix, number)
	p.Message.DigestToken = fmt.Sprintf("d%063x", number)
	if old := p.Message.GetDigest().GetValue(); old == "" || strings.Contains(old, ":") {
		p.Message.DigestToken = "sha256:" + p.Message.GetDigestToken()
	}
}

func (p *Pin) token() string { return p.Message.GetToken() }

func (p *Pin) hasDigest() bool { return p.Message.GetDigest() != nil }

// tokenValues returns the current text behind each of the pin's tokens.
func (p *Pin) tokenValues() map[string]string {
	version := p.Message.GetVersion().GetValue()
	if !p.isImage() {
		version = strings.TrimPrefix(version, "v")
	}
	tokens := map[string]string{p.token(): version}
	if p.hasDigest() {
		tokens[p.Message.GetDigestToken()] = p.Message.GetDigest().GetValue()
	}
	return tokens
}

// withTokens returns the text of an image's tag field or digest field, with the pin's tokens in it.
func (p *Pin) withTokens(u *images.Use, field *yamltree.Node) string {
	written := u.Tag.Text
	// A field may hold both. The digest comes last, so it is replaced first.
	if field == u.Digest.Node {
		written = u.Digest.Text
		if p.hasDigest() {
			written = written[:u.Digest.From] + p.Message.GetDigestToken() + written[u.Digest.To:]
		}
	}
	if field == u.Tag.Node {
		tag := u.Message.GetPrefix() + p.token() + u.Message.GetSuffix()
		written = written[:u.Tag.From] + tag + written[u.Tag.To:]
	}
	return written
}

// recordMovingImages tells the releases of an image's pin which of their values change with the pin.
func (p *Pin) recordMovingImages() {
	for _, u := range p.images {
		r := u.Owner.Release
		if r == nil {
			continue
		}
		r.AddMovingValue(u.PostRenderer, u.Tag.Path, p.withTokens(u, u.Tag.Node), p.tokenValues())
		if p.hasDigest() && u.Digest.Node != nil {
			r.AddMovingValue(u.PostRenderer, u.Digest.Path, p.withTokens(u, u.Digest.Node), p.tokenValues())
		}
	}
}
