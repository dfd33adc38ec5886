package bare

import (
	"bytes"
	"crypto/ed25519"
	"encoding/pem"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/agent"

	"github.com/pawl-dev/pawl/services/internal/config"
	"github.com/pawl-dev/pawl/services/internal/git/sshconfig"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// serveAgent starts an ssh-agent with the keys, and names it in the environment.
func serveAgent(t *testing.T, keys ...ed25519.PrivateKey) {
	t.Helper()
	keyring := agent.NewKeyring()
	for _, key := range keys {
		must(t, keyring.Add(agent.AddedKey{PrivateKey: key}))
	}
	socket := filepath.Join(t.TempDir(), "a")
	listener, err := net.ListenUnix("unix", &net.UnixAddr{Name: socket})
	must(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	t.Setenv("SSH_AUTH_SOCK", socket)
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			_ = agent.ServeAgent(keyring, conn)
			_ = conn.Close()
		}
	}()
}

func TestWhichSSHKeysAreOffered(t *testing.T) {
	home := t.TempDir()
	t.Setenv("HOME", home)
	dir := filepath.Join(home, ".ssh")
	must(t, os.Mkdir(dir, 0o700))
	keys := map[string]ed25519.PrivateKey{}
	names := map[string]string{}
	for i, name := range []string{"id_ed25519", "work", "locked", "public", "agent"} {
		keys[name] = ed25519.NewKeyFromSeed(bytes.Repeat([]byte{byte(i)}, ed25519.SeedSize))
		public, err := ssh.NewPublicKey(keys[name].Public())
		must(t, err)
		names[string(public.Marshal())] = name
		block, err := ssh.MarshalPrivateKey(keys[name], "")
		if name == "locked" {
			block, err = ssh.MarshalPrivateKeyWithPassphrase(keys[name], "", []byte("s3cret"))
		}
		must(t, err)
		content := pem.EncodeToMemory(block)
		if name == "public" {
			content = ssh.MarshalAuthorizedKey(public)
		}
		must(t, os.WriteFile(filepath.Join(dir, name), content, 0o600))
	}
	serveAgent(t, keys["agent"], keys["locked"], keys["public"])
	for _, c := range []struct {
		files string
		only  bool
		want  string
	}{
		{want: "agent locked public id_ed25519"},
		{only: true, want: "id_ed25519"},
		{files: "absent work", want: "work agent locked public"},
		{files: "locked public work", only: true, want: "locked public work"},
		{files: "absent", only: true, want: "absent: no such file or directory"},
	} {
		host := sshconfig.Host{IdentitiesOnly: c.only}
		for file := range strings.FieldsSeq(c.files) {
			host.IdentityFiles = append(host.IdentityFiles, filepath.Join(dir, file))
		}
		auth := &sshAuth{}
		signers, err := auth.loadSigners(host, config.Credential{})
		auth.closeAgent()
		var offered []string
		for _, signer := range signers {
			offered = append(offered, names[string(signer.PublicKey().Marshal())])
		}
		isWantedErr := err != nil && strings.HasSuffix(err.Error(), c.want)
		if strings.Join(offered, " ") != c.want && !isWantedErr {
			t.Errorf("%+v: got %q, %v", c, offered, err)
		}
	}
}
