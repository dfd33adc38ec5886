package signing_test

import (
	"crypto/ed25519"
	"encoding/pem"
	"strings"
	"testing"
	"time"

	"github.com/ProtonMail/go-crypto/openpgp"
	"github.com/ProtonMail/go-crypto/openpgp/armor"
	"github.com/ProtonMail/go-crypto/openpgp/packet"
	"golang.org/x/crypto/ssh"

	"github.com/pawl-dev/pawl/services/internal/config"
	"github.com/pawl-dev/pawl/services/internal/git/signing"
)

var made = time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func lasting(days uint32) *packet.Config {
	return &packet.Config{Algorithm: packet.PubKeyAlgoEdDSA, Time: func() time.Time { return made }, KeyLifetimeSecs: days * 24 * 3600}
}

// pgpKey makes a key that lasts that many days, 0 being for ever, and exports it once alter has had it.
func pgpKey(t *testing.T, days uint32, alter func(*openpgp.Entity) error) string {
	t.Helper()
	entity, err := openpgp.NewEntity("Pawl", "", "pawl@localhost", lasting(days))
	must(t, err)
	if alter != nil {
		must(t, alter(entity))
	}
	var exported strings.Builder
	armoured, err := armor.Encode(&exported, openpgp.PrivateKeyType, nil)
	must(t, err)
	must(t, entity.SerializePrivateWithoutSigning(armoured, nil))
	must(t, armoured.Close())
	return exported.String()
}

// Whether git accepts the signatures is tested in the journeys.
func TestCheckSaysWhyAKeyCannotSign(t *testing.T) {
	block, err := ssh.MarshalPrivateKeyWithPassphrase(ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize)), "", []byte("s3cret"))
	must(t, err)
	lockedSSH := string(pem.EncodeToMemory(block))
	plainPGP := pgpKey(t, 0, nil)
	lockedPGP := pgpKey(t, 0, func(e *openpgp.Entity) error { return e.EncryptPrivateKeys([]byte("s3cret"), nil) })
	lapsedSubkey := pgpKey(t, 0, func(e *openpgp.Entity) error {
		own, _ := e.PrimarySelfSignature()
		own.FlagSign = false
		must(t, own.SignUserId(e.PrimaryIdentity().Name, e.PrimaryKey, e.PrivateKey, lasting(0)))
		return e.AddSigningSubkey(lasting(2))
	})
	revoked := pgpKey(t, 0, func(e *openpgp.Entity) error { return e.RevokeKey(packet.KeyRetired, "", lasting(0)) })
	asOnWindows := func(key string) string { return "\ufeff" + strings.ReplaceAll(key, "\n", "\r\n") }
	for name, c := range map[string]struct{ key, passphrase, want string }{
		"SSH, saved on Windows":     {asOnWindows(lockedSSH), "s3cret", ""},
		"SSH, no passphrase":        {lockedSSH, "", "the key has a passphrase"},
		"SSH, wrong passphrase":     {lockedSSH, "other", "the passphrase does not open the key"},
		"SSH, cut short":            {lockedSSH[:100], "", "reading the SSH key"},
		"a path":                    {"~/.ssh/id_ed25519", "", "a path is written as {file: PATH}"},
		"OpenPGP, saved on Windows": {asOnWindows(plainPGP), "", ""},
		"OpenPGP, passphrase":       {lockedPGP, "s3cret", ""},
		"OpenPGP, no passphrase":    {lockedPGP, "", "the key has a passphrase"},
		"OpenPGP, wrong passphrase": {lockedPGP, "other", "the passphrase does not open the key"},
		"OpenPGP, expired":          {pgpKey(t, 1, nil), "", "expired on 2026-01-02"},
		"OpenPGP, subkey expired":   {lapsedSubkey, "", "has a signing subkey that expired on 2026-01-03"},
		"OpenPGP, revoked":          {revoked, "", "is revoked"},
	} {
		err := signing.Check(config.Signing{Key: config.Literal(c.key), Passphrase: config.Literal(c.passphrase)}, made.AddDate(0, 1, 0))
		if (err == nil) != (c.want == "") || err != nil && !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s: got %v, want %q", name, err, c.want)
		}
	}
}
