import js from "@eslint/js";
import globals from "globals";

export default [
  { ignores: ["*/", "!crates/"] },
  {
    files: ["crates/tagloom-serve/page/**/*.js"],
    languageOptions: { globals: globals.browser },
    rules: {
      ...js.configs.recommended.rules,
      eqeqeq: "error",
      "prefer-const": "error",
      // Users' text must only ever become text nodes.
      "no-restricted-properties": [
        "error",
        ...["innerHTML", "outerHTML", "insertAdjacentHTML"].map((property) => ({ property })),
      ],
    },
  },
];
