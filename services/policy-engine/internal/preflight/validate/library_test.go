package validate

import (
	"fmt"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/applyconfigurations"
	"k8s.io/client-go/kubernetes/scheme"
)

func TestLibraryMinorFollowsGoMod(t *testing.T) {
	goMod, err := os.ReadFile("../../../../../go.mod")
	if err != nil {
		t.Fatal(err)
	}
	if !strings.Contains(string(goMod), fmt.Sprintf("k8s.io/api v0.%d.", LibraryMinor)) {
		t.Error("k8s.io/api has moved: add its new values of enums to the rules, and then raise LibraryMinor")
	}
}

// The server's own schema must have the same keys for each list as the tags and tables that list_keys.go reads.
func TestListKeysAgreeWithClientGo(t *testing.T) {
	pod := &corev1.Pod{}
	pod.SetGroupVersionKind(corev1.SchemeGroupVersion.WithKind("Pod"))
	typed, err := applyconfigurations.NewTypeConverter(scheme.Scheme).ObjectToTyped(pod)
	if err != nil {
		t.Fatal(err)
	}
	structs := map[reflect.Type]bool{}
	for _, k := range kindsWithRules() {
		collectStructs(k.goType, structs)
	}
	compared := 0
	for owner := range structs {
		model, hasModel := reflect.New(owner).Interface().(interface{ OpenAPIModelName() string })
		if !hasModel {
			continue
		}
		definition, _ := typed.Schema().FindNamedType(model.OpenAPIModelName())
		if definition.Map == nil {
			continue
		}
		// Only one of the two versions of this type is atomic, and it has no fields that matter to a merge.
		isExempt := owner.Name() == "CrossVersionObjectReference"
		if want := definition.Map.ElementRelationship == "atomic"; isAtomic(owner) != want && !isExempt {
			t.Errorf("%s is atomic for the server: %t", owner, want)
		}
		for _, f := range definition.Fields {
			list := f.Type.Inlined.List
			if list == nil {
				continue
			}
			compared++
			isSet := list.ElementRelationship == "associative" && len(list.Keys) == 0
			keys := keysUnderApply(owner, f.Name)
			if !slices.Equal(keys, list.Keys) || isSet != applySets[owner.Name()+"."+f.Name] {
				t.Errorf("%s.%s has the keys %q, and the server %q (set: %t)", owner, f.Name, keys, list.Keys, isSet)
			}
		}
	}
	if compared < 100 {
		t.Errorf("only %d lists were compared", compared)
	}
}

// collectStructs adds the struct types that a type contains, except in a status.
func collectStructs(goType reflect.Type, structs map[reflect.Type]bool) {
	switch goType.Kind() {
	case reflect.Pointer, reflect.Slice, reflect.Map:
		collectStructs(goType.Elem(), structs)
	case reflect.Struct:
		if structs[goType] {
			return
		}
		structs[goType] = true
		for name, f := range fieldsOf(goType) {
			if name != "status" {
				collectStructs(f.Type, structs)
			}
		}
	}
}
