-- Text

isDigit c = c >= '0' && c <= '9'
isSpace c = c == ' ' || c >= '\t' && c <= '\r'
isUpper c = ascii c >= 'A' && c <= 'Z'
isLower c = ascii c >= 'a' && c <= 'z'
isAlpha c = isUpper c || isLower c
isAlphaNum c = isAlpha c || isDigit c
toUpper c = if isLower c then chr (ord c - 32) else c
toLower c = if isUpper c then chr (ord c + 32) else c
ascii c = if c < '\128' then c else error "minihs knows the classes and cases of ASCII characters only"
digitToInt c = fromMaybe (error "Char.digitToInt: not a digit") (lookup (toLower c) (zip hexDigits [0 ..]))
intToDigit n = hexDigits !! n
hexDigits = "0123456789abcdef"
unlines ls = concatMap (++ "\n") ls
unwords ws = intercalate " " ws
lines "" = []
lines text = let (line, rest) = break (== '\n') text in line : lines (drop 1 rest)
words text = case break isSpace (dropWhile isSpace text) of
  ("", _) -> []
  (word, rest) -> word : words rest

class Read a where read :: String -> a
instance Read Int where
  read text = case words text of
    ['-' : digits] -> negate (read digits)
    [digits] | all isDigit digits -> foldl' (\n c -> n * 10 + ord c - ord '0') 0 digits
    _ -> error "Prelude.read: no parse"

class Show a where
  showsPrec :: Int -> a -> String -> String
  show :: a -> String
  showList :: [a] -> String -> String
  showsPrec _ x rest = show x ++ rest
  show x = shows x ""
  showList xs = enclose '[' (map show xs) ']'

shows x = showsPrec 0 x
showChar c = \rest -> c : rest
showString text = \rest -> text ++ rest
showParen needed inner = if needed then showChar '(' . inner . showChar ')' else inner
enclose open items close rest = open : intercalate "," items ++ close : rest

instance Show a => Show [a] where showsPrec _ = showList
instance Show () where show () = "()"
instance (Show a, Show b) => Show (a, b) where showsPrec _ (a, b) = enclose '(' [show a, show b] ')'
instance (Show a, Show b, Show c) => Show (a, b, c) where
  showsPrec _ (a, b, c) = enclose '(' [show a, show b, show c] ')'
instance (Show a, Show b, Show c, Show d) => Show (a, b, c, d) where
  showsPrec _ (a, b, c, d) = enclose '(' [show a, show b, show c, show d] ')'
instance (Show a, Show b, Show c, Show d, Show e) => Show (a, b, c, d, e) where
  showsPrec _ (a, b, c, d, e) = enclose '(' [show a, show b, show c, show d, show e] ')'

instance Show Int where
  showsPrec d n = if n < 0 then showParen (d > 6) (showChar '-' . digits n) else digits (negate n)
    -- Computes with negative numbers, because the minimum Int has no negation.
    where digits m rest = (if m > -10 then id else digits (quot m 10)) (chr (ord '0' - rem m 10) : rest)

instance Show Char where
  show c = '\'' : escape '\'' c "'"
  showList text rest = '"' : foldr (escape '"') ('"' : rest) text

escape quote c rest
  | c == quote || c == '\\' = '\\' : c : rest
  | c < ' ' = '\\' : controls !! ord c ++ gapIf (\next -> c == '\14' && next == 'H')
  | c == '\127' = "\\DEL" ++ rest
  | c > '\127' = '\\' : shows (ord c) (gapIf isDigit)
  | otherwise = c : rest
  where
    gapIf ambiguous = if any ambiguous (take 1 rest) then "\\&" ++ rest else rest
    controls = words "NUL SOH STX ETX EOT ENQ ACK a b t n v f r SO SI DLE DC1 DC2 DC3 DC4 NAK SYN ETB CAN EM SUB ESC FS GS RS US"

foreign import prim "minihs_digit" decimalDigit :: Double -> CInt -> Char
foreign import prim "minihs_exponent" decimalExponent :: Double -> CInt

instance Show Double where
  showsPrec d x
    | x /= x = showString "NaN"
    | x < 0 || 1 / x < 0 = showParen (d > 6) (showChar '-' . shows (negate x))
    | x == 1 / 0 = showString "Infinity"
    | e == -1 = showString ("0." ++ digits)
    | e >= 0 && e < 7 = showString (point (e + 1))
    | otherwise = showString (point 1 ++ "e") . shows e
    where
      e = fromCInt (decimalExponent x)
      digits = takeWhile isDigit [decimalDigit x (toCInt i) | i <- [0 ..]]
      point n = take n (digits ++ repeat '0') ++ "." ++ if length digits > n then drop n digits else "0"
