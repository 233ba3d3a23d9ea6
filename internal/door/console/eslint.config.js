import js from "@eslint/js";
import ts from "typescript-eslint";

const parsersOfMarkup = ["innerHTML", "outerHTML", "insertAdjacentHTML", "setHTMLUnsafe", "createContextualFragment", "srcdoc"];

export default [
  { ignores: ["static/vendor"] },
  js.configs.recommended,
  // Its no-unsafe rules refuse every use of a value of the type any.
  ...ts.configs.strictTypeChecked,
  {
    languageOptions: { parserOptions: { projectService: true } },
    rules: {
      eqeqeq: "error",
      "no-undef": "off", // tsc knows the browser's names
      "no-restricted-properties": ["error", ...parsersOfMarkup.map((property) => ({ property, message: "Build nodes with h()." }))],
      "no-restricted-syntax": ["error", { selector: "Identifier[name=dangerouslySetInnerHTML]", message: "Build nodes with h()." }],
      "@typescript-eslint/no-confusing-void-expression": ["error", { ignoreArrowShorthand: true }],
      "@typescript-eslint/restrict-template-expressions": ["error", { allowNumber: true }],
    },
  },
];
