//go:build manual

package main

import (
	"cmp"
	"errors"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/cobra/doc"
	"github.com/spf13/pflag"
)

// With the tag, the program writes its man pages and completions below the folder that it is
// given, and does nothing else. That keeps a Markdown renderer out of the real binary.
func init() {
	if len(os.Args) != 2 {
		log.Fatal("usage: go run -tags manual ./cmd/verbena SHARE-FOLDER")
	}
	if err := writeManual(os.Args[1]); err != nil {
		log.Fatal(err)
	}
	os.Exit(0)
}

func writeManual(share string) (err error) {
	in := func(folder string) string {
		folder = filepath.Join(share, folder)
		err = errors.Join(err, os.MkdirAll(folder, 0o755))
		return folder
	}
	man, bash, zsh, fish := in("man/man1"), in("bash-completion/completions"), in("zsh/site-functions"), in("fish/vendor_completions.d")
	if err != nil {
		return err
	}
	root := newRootCommand()
	root.DisableAutoGenTag = true
	completion, _, _ := root.Find([]string{"completion"})
	completion.Hidden = true // the installed scripts need no pages
	helpToMarkdown(root)
	return errors.Join(
		root.GenBashCompletionFileV2(filepath.Join(bash, "verbena"), true),
		root.GenZshCompletionFile(filepath.Join(zsh, "_verbena")),
		root.GenFishCompletionFile(filepath.Join(fish, "verbena.fish"), true),
		doc.GenManTree(root, &doc.GenManHeader{Section: "1", Source: "Verbena", Manual: "Verbena Manual"}, man),
	)
}

var (
	markup   = regexp.MustCompile(`[\\*_<>\[\]|~&]`)
	indented = regexp.MustCompile(`(?m)^\s`)
)

func escape(text string) string { return markup.ReplaceAllString(text, `\$0`) }

// helpToMarkdown keeps the help's plain text as it is, since cobra reads it as Markdown.
func helpToMarkdown(command *cobra.Command) {
	paragraphs := strings.Split(command.Long, "\n\n")
	for i, paragraph := range paragraphs {
		if paragraphs[i] = escape(paragraph); indented.MatchString(paragraph) {
			paragraphs[i] = "```\n" + paragraph + "\n```"
		}
	}
	command.Long = cmp.Or(strings.Join(paragraphs, "\n\n"), command.Short) + commandsSection(command) + optionsSection(command)
	for _, child := range command.Commands() {
		helpToMarkdown(child)
	}
}

func commandsSection(command *cobra.Command) (section string) {
	for _, child := range command.Commands() {
		if child.IsAvailableCommand() {
			section += fmt.Sprintf("**%s**\n: %s\n\n", child.Name(), escape(child.Short))
		}
	}
	if section == "" {
		return ""
	}
	return "\n\n# COMMANDS\n" + section
}

// optionsSection replaces cobra's own, which leaves out the name of each value and shows an unset one as a default.
func optionsSection(command *cobra.Command) string {
	section := "\n\n# OPTIONS\n"
	command.InitDefaultHelpFlag()
	command.Flags().VisitAll(func(flag *pflag.Flag) {
		if flag.Hidden {
			return
		}
		flag.Hidden = true
		value, usage := pflag.UnquoteUsage(flag)
		if flag.Shorthand != "" {
			section += "**-" + flag.Shorthand + "**, "
		}
		if section += "**--" + flag.Name + "**"; value != "" {
			section += " " + escape(value)
		}
		if !slices.Contains([]string{"", "0", "false", "[]"}, flag.DefValue) {
			usage += " (default " + strings.Trim(flag.DefValue, "[]") + ")"
		}
		section += "\n: " + escape(usage) + "\n\n"
	})
	return section
}
