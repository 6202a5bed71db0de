-- Theta for Neovim 0.11 or later. Copy this file into ~/.config/nvim/plugin/.

vim.filetype.add({ extension = { theta = "theta", thetalib = "theta", loom = "theta", warp = "theta" } })

vim.api.nvim_create_autocmd("FileType", {
  group = vim.api.nvim_create_augroup("theta", {}),
  pattern = "theta",
  command = [[setlocal commentstring=//\ %s comments=:///,:// expandtab smartindent shiftwidth=2 softtabstop=2]],
})

-- `.git` comes first, as Pi's own `.pi` would make the home folder the root of every project.
vim.lsp.config("theta", { cmd = { "theta-lsp" }, filetypes = { "theta" }, root_markers = { ".git", ".pi" } })
vim.lsp.enable("theta")
