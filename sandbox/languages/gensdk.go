// gensdk LANGUAGE SCHEMA FOLDER writes a package's SDK with Pulumi's own generators, as `pulumi package add`
// has the language's host do.
package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	golang "github.com/pulumi/pulumi/pkg/v3/codegen/go"
	"github.com/pulumi/pulumi/pkg/v3/codegen/nodejs"
	"github.com/pulumi/pulumi/pkg/v3/codegen/schema"
)

// The schema refers to no other package, so nothing is ever loaded.
type noLoader struct{ schema.ReferenceLoader }

func check(err error) {
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func main() {
	language, source, folder := os.Args[1], os.Args[2], os.Args[3]
	text, err := os.ReadFile(source)
	check(err)
	var spec schema.PackageSpec
	check(json.Unmarshal(text, &spec))
	pkg, diagnostics, err := schema.BindSpec(spec, noLoader{}, schema.ValidationOptions{})
	check(err)
	check(errors.Join(diagnostics.Errs()...))

	var files map[string][]byte
	if language == "go" {
		files, err = golang.GeneratePackage("gensdk", pkg, nil)
	} else {
		files, err = nodejs.GeneratePackage("gensdk", pkg, nil, nil, true, noLoader{})
	}
	check(err)
	for name, content := range files {
		path := filepath.Join(folder, name)
		check(os.MkdirAll(filepath.Dir(path), 0o755))
		check(os.WriteFile(path, content, 0o644))
	}
}
