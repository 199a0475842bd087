-- In Neovim: add a dynamic index, save, see the warning, apply the fix, save, and see it go.
local function expect(what, condition)
  if not vim.wait(60000, condition, 50) then
    io.stderr:write("never saw " .. what .. "\n")
    vim.cmd("cquit")
  end
end

local function hint_says(words)
  local hint = vim.lsp.inlay_hint.get({ bufnr = 0 })[1]
  return hint ~= nil and hint.inlay_hint.label:find(words, 1, true) ~= nil
end

expect("the hint of the clean kernel", function() return hint_says(" 0 B frame") end)
vim.cmd([[4substitute/gains\[3\]/gains[int(in[p])]/]])
vim.cmd("write")
expect("the warning", function() return #vim.diagnostic.get(0, { lnum = 3 }) == 1 end)
vim.lsp.buf.code_action({ apply = true, filter = function(action) return action.isPreferred or action.command end })
expect("the fix", function() return vim.bo.modified end)
vim.cmd("write")
expect("the warning go", function() return #vim.diagnostic.get(0) == 0 and hint_says(" 0 B frame") end)
vim.cmd("quitall")
