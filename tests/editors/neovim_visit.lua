-- Waits for a diagnostic in the open file, goes to the definition of its `twice`, and reports both as JSON.

local function wait(what, condition)
  assert(vim.wait(30000, condition, 20), "no " .. what .. " came")
end

local function visit()
  wait("diagnostic", function()
    return #vim.diagnostic.get(0) > 0
  end)
  local found, first = vim.diagnostic.get(0)[1], vim.api.nvim_get_current_buf()
  local underlined = vim.api.nvim_buf_get_text(0, found.lnum, found.col, found.end_lnum, found.end_col, {})

  vim.fn.search("twice(")
  vim.lsp.buf.definition()
  wait("definition", function()
    return vim.api.nvim_get_current_buf() ~= first
  end)
  return { code = found.code, underlined = underlined, file = vim.fn.expand("%:t"), word = vim.fn.expand("<cword>") }
end

local _, report = pcall(visit)
io.write(vim.json.encode(report))
vim.cmd("qa!")
