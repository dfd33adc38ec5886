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

var keyCreationTime = time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func configWithLifetime(days uint32) *packet.Config {
	return &packet.Config{
		Algorithm:       packet.PubKeyAlgoEdDSA,
		Time:            func() time.Time { return keyCreationTime },
		KeyLifetimeSecs: days * 24 * 3600,
	}
}

// pgpKey creates a key, applies alter to it, and exports it. The key expires after days, or never if days is 0.
func pgpKey(t *testing.T, days uint32, alter func(*openpgp.Entity) error) string {
	t.Helper()
	entity, err := openpgp.NewEntity("Pawl", "", "pawl@localhost", configWithLifetime(days))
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
	sshKey := ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize))
	block, err := ssh.MarshalPrivateKeyWithPassphrase(sshKey, "", []byte("s3cret"))
	must(t, err)
	lockedSSH := string(pem.EncodeToMemory(block))
	plainPGP := pgpKey(t, 0, nil)
	lockedPGP := pgpKey(t, 0, func(e *openpgp.Entity) error { return e.EncryptPrivateKeys([]byte("s3cret"), nil) })
	expiredSubkey := pgpKey(t, 0, func(e *openpgp.Entity) error {
		selfSignature, _ := e.PrimarySelfSignature()
		selfSignature.FlagSign = false
		must(t, selfSignature.SignUserId(e.PrimaryIdentity().Name, e.PrimaryKey, e.PrivateKey, configWithLifetime(0)))
		return e.AddSigningSubkey(configWithLifetime(2))
	})
	revoked := pgpKey(t, 0, func(e *openpgp.Entity) error {
		return e.RevokeKey(packet.KeyRetired, "", configWithLifetime(0))
	})
	asOnWindows := func(key string) string { return "\ufeff" + strings.ReplaceAll(key, "\n", "\r\n") }
	for name, test := range map[string]struct{ key, passphrase, want string }{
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
		"OpenPGP, subkey expired":   {expiredSubkey, "", "has a signing subkey that expired on 2026-01-03"},
		"OpenPGP, revoked":          {revoked, "", "is revoked"},
	} {
		t.Run(name, func(t *testing.T) {
			settings := config.Signing{Key: config.Literal(test.key), Passphrase: config.Literal(test.passphrase)}
			err := signing.Check(settings, keyCreationTime.AddDate(0, 1, 0))
			if test.want == "" {
				must(t, err)
			} else if err == nil || !strings.Contains(err.Error(), test.want) {
				t.Errorf("got %v, want %q", err, test.want)
			}
		})
	}
}
