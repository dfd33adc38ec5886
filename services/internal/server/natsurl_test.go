package server

import (
	"strings"
	"testing"
)

func TestANATSURLWithAnUnescapedPasswordIsRefusedWithoutQuotingIt(t *testing.T) {
	for list, isValid := range map[string]bool{
		"nats://a.example:4222":                     true,
		"a.example, b.example:4222":                 true,
		"nats://u:CANARY@a.example,u:CANARY@b":      true,
		"nats://a.example,tls://u:CANARY@b.example": true,
		"nats://u:CANARY%2C@a.example":              true,
		"nats://u:CANARY,x@a.example":               false,
		"nats://u:4711,x,CANARY@a.example":          false,
		"nats://u:CANARY/x@a.example":               false,
		"u:4711#CANARY@a.example":                   false,
	} {
		t.Run(list, func(t *testing.T) {
			err := checkNATSURL(list)
			if (err == nil) != isValid {
				t.Errorf("got %v", err)
			}
			if err != nil && strings.Contains(err.Error(), "CANARY") {
				t.Errorf("the error quotes the password: %v", err)
			}
		})
	}
}
