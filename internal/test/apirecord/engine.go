package main

import (
	"go/types"
	"slices"
)

// engineOnlyNames returns the names that the record leaves out, sorted. Each is a
// package, a space, and a function, a type, or a type and its method with a dot between.
func engineOnlyNames(m *module) (names []string) {
	r := &recorder{module: m}
	for _, pkg := range m.public {
		add := func(name string) { names = append(names, r.packageName(pkg)+" "+name) }
		for _, obj := range exported(pkg) {
			switch obj := obj.(type) {
			case *types.Func:
				if r.isEngineOnly(obj) {
					add(obj.Name())
				}
			case *types.TypeName:
				if m.docContains(obj, engineOnlyType) {
					add(obj.Name())
					continue
				}
				for _, method := range exportedMethods(obj.Type()) {
					if r.isEngineOnly(method) {
						add(obj.Name() + "." + method.Name())
					}
				}
			}
		}
	}
	slices.Sort(names)
	return names
}
