package inventory

import (
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"strings"
)

const tokenStart = "9999.0."

// tokenSet holds the numbers of the tokens that an inventory's pins have been given.
type tokenSet map[uint64]bool

// take returns a number that it has not returned before. Unless two hashes collide, the number depends only on the
// name, so that a trial's builds and a release's verdicts are remembered while other pins come and go.
func (taken tokenSet) take(name string) uint64 {
	// All numbers have 17 digits, so that no token is the start of another.
	const least, count = 1e16, 9e16
	sum := sha256.Sum256([]byte(name))
	for {
		number := least + binary.BigEndian.Uint64(sum[:])%count
		if !taken[number] {
			taken[number] = true
			return number
		}
		sum = sha256.Sum256(sum[:])
	}
}

// giveTokens makes the version, less a chart's "v", and the digest that a trial gives the pin.
func (p *pin) giveTokens(taken tokenSet) {
	number := taken.take(p.fed()[0])
	p.Token = fmt.Sprintf("%s%d0", tokenStart, number)
	p.DigestToken = fmt.Sprintf("d%063x", number)
	if old := p.GetDigest().GetValue(); old == "" || strings.Contains(old, ":") {
		p.DigestToken = "sha256:" + p.GetDigestToken()
	}
}
