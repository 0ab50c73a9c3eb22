-- Strings: counts the words of the input, and wraps it to a narrow column.
import Data.Char (chr, digitToInt, isAlphaNum, ord, toLower, toUpper)
import Data.List (intercalate, sort, sortBy)
import Data.Ord (comparing)
default (Int, Double)

type Count = (String, Int)

runs :: Eq a => [a] -> [(a, Int)]
runs [] = []
runs (x : xs) = (x, 1 + length same) : runs others
  where (same, others) = span (== x) xs

commonest :: [String] -> [Count]
commonest = take 3 . sortBy (comparing (negate . snd) `thenBy` comparing fst) . runs . sort
  where thenBy first second a b = first a b <> second a b

wrap _ [] = []
wrap width (word : rest) = fill word rest
  where
    fill line (next : later) | length line + length next < width = fill (line ++ " " ++ next) later
    fill line later = line : wrap width later

{- Lower case only {- as comments nest -} -}
rot13 c
  | c >= 'a', c <= 'z' = chr (ord 'a' + (ord c - ord 'a' + 13) `mod` 26)
  | otherwise = c

greeting "fr" = "déjà vu"
greeting ('e' : _) = "λ → 🦥"
greeting other = other

main = do
  text <- getContents
  print (commonest (words text))
  mapM_ (putStrLn . map rot13) (wrap 16 (words text))
  putStrLn (intercalate ", " (map greeting ["fr", "el", "f"]))
  print ("tab\t\"quote\" é1\0", '\'', map greeting ["fr"])
  print (map toUpper "a-Z{`", map toLower "A-z[@", filter isAlphaNum "a_1 B", map digitToInt "9aF")
